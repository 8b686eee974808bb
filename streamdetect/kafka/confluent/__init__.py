"""The client's parts on confluent-kafka, which wraps librdkafka."""

from streamdetect.kafka.client import Client
from streamdetect.kafka.confluent.admin import Admin
from streamdetect.kafka.confluent.producer import Producer
from streamdetect.kafka.confluent.seat import Seat

CLIENT = Client(Admin, Producer, Seat)
