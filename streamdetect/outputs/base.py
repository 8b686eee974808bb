"""What every output is. The topics are none: the daemon writes them within its transaction."""

from collections.abc import Sequence

from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident

Message = Event | Incident


class Output:
    """One that shows how things stand, as the page does, asks a `StateReader` and needs no `write`."""

    def write(self, messages: Sequence[Message]) -> None:
        """Take messages that have been published, in their order.

        Scoring waits meanwhile, so slow work belongs on a thread. A crash may lose the last of them.
        """

    def close(self) -> None:
        """Finish what is under way, and let go of threads, sockets and files."""
