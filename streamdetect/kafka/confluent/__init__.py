"""The client's parts on confluent-kafka, which wraps librdkafka."""

from streamdetect.kafka.client import Client
from streamdetect.kafka.confluent.admin import Admin
from streamdetect.kafka.confluent.membership import Membership
from streamdetect.kafka.confluent.producer import Producer

CLIENT = Client(Admin, Producer, Membership)
