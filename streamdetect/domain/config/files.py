"""What settles a table that can be read in two ways."""

from streamdetect.domain.config.base import Section


class FilesConfig(Section):
    pass
