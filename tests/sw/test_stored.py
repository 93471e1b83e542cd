"""Files as a release wrote them. They are never made again: each later release must open them.

Beside a network, its `.npz` holds inputs, and the codes and outputs that the release gave for them.
"""

import json
import zlib
from dataclasses import MISSING, fields, is_dataclass, replace
from inspect import isabstract
from pathlib import Path

import numpy as np
import pytest

from hw.spec.config_file import board_config, config_from_dict, load_config
from sw import Accelerator, fln, layers
from sw.cli import main
from sw.fln.container import read_sections
from sw.fln.released_cores import todays_config
from sw.network.frame_scaling import FRAME
from sw.scheduling import schedule_model

STORED = Path(__file__).with_name("stored")
NETWORKS = sorted(STORED.glob("format-*-*.fln"))
#: By format version and then by tag, the names of a record's fields.
FIELDS = json.loads((STORED / "fields.json").read_text())
#: By core, the report.json that `firelane build` wrote for architecture revision 1.
REPORTS = json.loads((STORED / "reports-0.2.0.json").read_text())


def recorded(path, kind):
    with np.load(path.with_suffix(".npz")) as arrays:
        return {key.partition(".")[2]: arrays[key] for key in arrays if key.startswith(kind)}


def algorithms(network):
    return [entry.algorithm for program in network.programs for entry in program.layers]


@pytest.mark.parametrize("backend", ["golden", "rtl"])
@pytest.mark.parametrize("path", NETWORKS, ids=lambda path: path.stem)
def test_network_gives_its_old_outputs(path, backend):
    network, inputs = fln.load(path), recorded(path, "in")
    if "frames" in inputs:
        encoded = {FRAME: inputs["frames"]}
    elif "images" in inputs:
        encoded = network.encode_images(list(inputs["images"]))
    else:
        encoded = network.encode_tensors(inputs)
    with Accelerator.open(backend) as fpga:
        codes = fpga.load(network).run(encoded).codes
    for name, old in recorded(path, "codes").items():
        np.testing.assert_array_equal(codes[name], old, name)
    outputs, old_outputs = network.decode(codes), recorded(path, "out")
    assert list(outputs) == list(old_outputs)
    for name, old in old_outputs.items():
        np.testing.assert_allclose(outputs[name], old, rtol=1e-5, atol=1e-6, err_msg=name)


def test_classifier_of_format_1_gives_its_old_result():
    network = fln.load(STORED / "format-1.fln")
    pixels = (np.arange(12 * 14 * 3) * 37 % 256).astype(np.uint8).reshape(12, 14, 3)
    for backend in ("golden", "rtl"):
        with Accelerator.open(backend) as fpga:
            codes = fpga.load(network).run(network.encode_images([pixels])).codes
        assert zlib.crc32(codes["fc"].tobytes()) == 0xB0B6C4F3
        assert network.decode(codes)["prob"].argmax() == 4


def test_configuration_still_opens():
    assert load_config(STORED / "tiny.yaml") == config_from_dict(REPORTS["tiny"]["config"])


@pytest.mark.parametrize("name", REPORTS)
def test_a_shipped_core_becomes_todays(name):
    """If this fails, copy the change in configs/ to sw/fln/released_cores.py."""
    today = board_config(name)
    moved = todays_config(config_from_dict(REPORTS[name]["config"]))
    assert replace(moved, clocks=today.clocks) == today


def test_a_users_own_core_stays_as_it_is():
    shipped = config_from_dict(REPORTS["pynq-z2"]["config"])
    own = replace(shipped, buffers=replace(shipped.buffers, scratchpad_words=8192))
    assert todays_config(own) == own


def test_a_file_keeps_its_board_and_its_ddr_figures():
    assert fln.load(STORED / "format-2-zedboard.fln").config == board_config("zedboard")
    assert fln.load(STORED / "format-2-camera.fln").config.ddr.bytes_per_us == 1400


@pytest.mark.parametrize(
    ("name", "expected"),
    [("off", "direct"), ("winograd2", "winograd2"), ("winograd4", "winograd4")],
)
def test_a_choice_of_algorithm_is_kept(name, expected):
    assert algorithms(fln.load(STORED / f"format-2-{name}.fln")) == [*[expected] * 3, "direct"]


def test_the_schedulers_own_choice_is_made_again():
    network = fln.load(STORED / "format-2-zedboard.fln")
    assert network.programs == schedule_model(network, network.config).programs


def test_rescheduling_once_ends_the_note(tmp_path, caplog):
    old, new = STORED / "format-2-zedboard.fln", tmp_path / "new.fln"
    expected = fln.load(old)
    assert f"firelane reschedule {old} -o" in caplog.text
    caplog.clear()
    assert main(["reschedule", str(old), "-o", str(new)]) == 0
    network = fln.load(new)
    assert (network.programs, network.scaler) == (expected.programs, expected.scaler)
    assert not caplog.text


def test_a_network_moves_to_another_core_with_its_ddr_figures(tmp_path):
    old, new = STORED / "format-2-camera.fln", tmp_path / "new.fln"
    assert main(["reschedule", str(old), "--board", "tiny-mobile", "-o", str(new)]) == 0
    network = fln.load(new)
    assert network.config.fingerprint == board_config("tiny-mobile").fingerprint
    assert (network.config.ddr.bytes_per_us, network.upgraded) == (1400, False)
    assert network.labels == fln.load(old).labels


@pytest.mark.parametrize("version", FIELDS)
def test_the_networks_hold_every_record(version):
    keys = set()
    for sections in map(read_sections, NETWORKS):
        if sections.version <= int(version):
            json.loads(sections.manifest, object_hook=keys.update)
    assert keys >= FIELDS[version].keys()


def test_every_layer_has_a_tag():
    kinds = [each for each in vars(layers).values() if is_dataclass(each) and not isabstract(each)]
    assert set(kinds) <= set(fln.RECORDS.values())


@pytest.mark.parametrize("tag", FIELDS[max(FIELDS, key=int)])
def test_stored_fields_keep_their_names(tag):
    """To rename or drop one, raise the format version, migrate, and list the new format's."""
    stored = set(FIELDS[str(fln.FORMAT_VERSION)][tag])
    members = fields(fln.RECORDS[tag])
    required = {each.name for each in members if each.default is each.default_factory is MISSING}
    assert required <= stored <= {each.name for each in members}
