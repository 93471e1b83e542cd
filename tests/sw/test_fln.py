import numpy as np
import pytest

from hw.spec.config import ARCHITECTURE_REVISION
from hw.spec.config_file import board_config
from hw.spec.errors import UserError
from sw import fln
from sw.compiler import compile_network
from sw.fln.container import Sections, read_sections, write_sections
from sw.frontend import load_model
from tests.sw.models import normal_batch, write_caffe


@pytest.fixture
def graph(tmp_path):
    return load_model(*write_caffe(tmp_path))


def compiled(graph):
    return compile_network(graph, board_config("tiny"), calibration=normal_batch(graph, 4))


@pytest.fixture
def path(graph, tmp_path):
    fln.save(compiled(graph), tmp_path / "net.fln")
    return tmp_path / "net.fln"


def test_round_trip_keeps_program_and_results(graph, path):
    networks = original, loaded = compiled(graph), fln.load(path)
    assert loaded.programs == original.programs
    batch = normal_batch(graph, 2, seed=5)
    first, second = (n.decode(n.execute(n.encode_tensors(batch))) for n in networks)
    np.testing.assert_array_equal(first["prob"], second["prob"])


def test_bytes_are_the_same_after_recompiling_or_reloading(graph, path, tmp_path):
    for network in (compiled(graph), fln.load(path)):
        fln.save(network, tmp_path / "again.fln")
        assert (tmp_path / "again.fln").read_bytes() == path.read_bytes()


def test_any_damaged_byte_or_truncation_is_refused(path):
    content = path.read_bytes()
    for position in [*range(40), *range(40, len(content), len(content) // 50), len(content) - 1]:
        flipped = content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]
        for damaged in (flipped, content[:position]):
            path.write_bytes(damaged)
            with pytest.raises(UserError, match=r"net\.fln"):
                fln.load(path)


def test_a_file_of_a_later_release_is_refused(path):
    sections = read_sections(path)
    for later in ({"version": sections.version + 1}, {"revision": sections.revision + 1}):
        write_sections(path, sections._replace(**later))
        with pytest.raises(UserError, match="upgrade Firelane"):
            fln.load(path)


def test_programs_of_an_older_architecture_are_scheduled_again(path):
    expected, sections = fln.load(path).programs, read_sections(path)
    manifest = sections.manifest.replace(b'"table_length"', b'"obsolete_field"')
    write_sections(path, sections._replace(revision=sections.revision - 1, manifest=manifest))
    assert fln.load(path).programs == expected


@pytest.mark.parametrize(
    "manifest",
    [b"{", b"7", b'{"Path":{}}', b'{"Network":{}}', b'{"array":["O",[1],{"bytes":[0,0]}]}'],
)
def test_a_well_sealed_manifest_builds_only_networks(tmp_path, manifest):
    path = tmp_path / "odd.fln"
    write_sections(path, Sections(fln.FORMAT_VERSION, ARCHITECTURE_REVISION, manifest, b""))
    with pytest.raises(UserError, match="malformed manifest"):
        fln.load(path)
