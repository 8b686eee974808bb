"""The client's parts on kafka-python, which is pure Python and always installed."""

from streamdetect.kafka.client import Client
from streamdetect.kafka.kafka_python.admin import Admin
from streamdetect.kafka.kafka_python.producer import Producer
from streamdetect.kafka.kafka_python.seat import Seat

CLIENT = Client(Admin, Producer, Seat)
