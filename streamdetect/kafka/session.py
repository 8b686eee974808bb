"""An admin client that connects on first use, and again after a failure."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import Admin, Client
from streamdetect.kafka.port import BrokerError


class AdminSession:
    def __init__(self, config: KafkaConfig, client: Client) -> None:
        self._config, self._client = config, client
        self._admin: Admin | None = None

    @contextmanager
    def connected(self) -> Iterator[Admin]:
        self._admin = self._admin or self._client.admin(self._config)
        try:
            yield self._admin
        except BrokerError:
            self.close()
            raise

    def close(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            admin.close()
