"""The client's parts on confluent-kafka, which wraps librdkafka."""

from streamdetect.adapters.kafka.client import Client
from streamdetect.adapters.kafka.confluent.admin import Admin
from streamdetect.adapters.kafka.confluent.producer import Producer
from streamdetect.adapters.kafka.confluent.reader import Reader
from streamdetect.adapters.kafka.confluent.seat import Seat

CLIENT = Client(Admin, Producer, Reader, Seat)
