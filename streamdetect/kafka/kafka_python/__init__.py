"""The client's parts on kafka-python, which is pure Python and always installed."""

from streamdetect.kafka.client import Client
from streamdetect.kafka.kafka_python.admin import Admin
from streamdetect.kafka.kafka_python.membership import Membership
from streamdetect.kafka.kafka_python.producer import Producer

CLIENT = Client(Admin, Producer, Membership)
