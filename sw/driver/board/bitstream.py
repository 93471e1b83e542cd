"""A bitstream, and what its build recorded about it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from hw.spec.bitstream import HEADER_BYTES, ClockRecord
from hw.spec.boards import BOARDS, FCLK_MHZ, Board
from hw.spec.config import Config
from hw.spec.config_file import config_from_dict
from hw.spec.errors import UserError

BITSTREAM_VARIABLE = "FIRELANE_BITSTREAM"


@dataclass(frozen=True)
class Bitstream:
    path: Path
    config: Config
    core_mhz: float  #: The core's clock with FCLK0 at `FCLK_MHZ`. Timing was met at this rate.
    min_fclk_mhz: float  #: Below it, the core's clock generator may not lock.

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None = None) -> "Bitstream":
        """Opens `path`, or the file that `BITSTREAM_VARIABLE` names, or else ./firelane.bit.

        The rates are those in the file's header. A bitstream without them has its report's.
        """
        file = Path(path or os.environ.get(BITSTREAM_VARIABLE) or "firelane.bit").absolute()
        if not file.is_file() or file.suffix != ".bit":
            raise UserError(
                f"{file}: no such .bit file. Copy firelane.bit and report.json from the build "
                f"folder to here, or set {BITSTREAM_VARIABLE} to the bitstream's path"
            )
        source = file.with_name("report.json")
        try:
            report = json.loads(source.read_bytes())
            config = config_from_dict(report["config"], str(source))
            if report.get("fingerprint", config.fingerprint) != config.fingerprint:
                raise UserError(
                    f"{file}: was built by another release of Firelane, whose core this driver "
                    "cannot run. Build it again with `firelane build --bitstream`, and copy "
                    "firelane.bit and report.json. Compiled networks need no change"
                )
            reported = ClockRecord(float(report["board_core_mhz"]), float(report["min_fclk0_mhz"]))
            with file.open("rb") as stream:
                record = ClockRecord.from_header(stream.read(HEADER_BYTES))
            return cls(file, config, *(record or reported))
        except OSError as error:
            raise UserError(
                f"{error.filename}: cannot read: {error.strerror}. Copy it from the build folder"
            ) from error
        except (LookupError, TypeError, ValueError) as error:
            raise UserError(f"{source}: not a report of `firelane build`: {error!r}") from error

    @property
    def board(self) -> Board:
        return BOARDS[self.config.board]

    def core_mhz_at(self, fclk_mhz: float) -> float:
        return self.core_mhz * fclk_mhz / FCLK_MHZ
