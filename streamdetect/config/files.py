"""What settles a table that can be read in two ways."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from streamdetect.config.base import Section, ZoneName

Columns = Annotated[tuple[str, ...], BeforeValidator(lambda one: (one,) if isinstance(one, str) else one)]


class FilesConfig(Section):
    encoding: str = Field("utf-8", description="The encoding of text files, such as cp1252 or utf-16.")
    delimiter: str | None = Field(None, description="What parts the cells of a row: one character, or tab.")
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark (point or comma), where no number shows it."
    )
    time_column: str | None = Field(None, description="The column of timestamps, if it is not found.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="How to read 01/02/03 (dmy, mdy or ymd), where no date shows it."
    )
    year: int | None = Field(
        None, ge=1000, le=9000, description="The year of the first date, if dates name none."
    )
    time_format: str | None = Field(
        None, description="For unusual times: a strptime pattern such as %d%m%Y %H%M, epoch or spreadsheet."
    )
    timezone: ZoneName | None = Field(
        None, description="The zone of a table's times that name none; else UTC."
    )
    labels: Columns = Field((), description="Columns that are labels although they hold numbers.")
    ignore: Columns = Field((), description="Columns to leave out.")
    number_columns: Literal["channels", "series"] = Field(
        "channels", description="Whether number columns are the channels of one series, or a series each."
    )

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not a text encoding; try utf-8, utf-16 or cp1252") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, written: str | None) -> str | None:
        if written in ("tab", "\\t", "\t"):
            return "\t"
        if written is not None and (len(written) != 1 or written == '"' or not " " <= written <= "~"):
            raise ValueError(f"{written!r} cannot part cells; give one character such as ; or the word tab")
        return written
