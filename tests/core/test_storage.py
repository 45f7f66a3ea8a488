import copy
import json
import os
import pickle
import subprocess
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dfconf as dc
from dfconf import _storage

FIXTURE = Path(__file__).parents[1] / "data" / "linear-format-1.dfconf"
FORMULA = "y ~ bs(x, df=4) + center(z) + g"


def sample():
    t = np.arange(60)
    return pd.DataFrame(
        {"y": np.sin(t**2) + t / 9, "x": t, "z": np.cos(t), "g": list("abc") * 20, "k": t // 2}
    ).assign(secret="unused column")


def answers(res, data):
    return [
        str(res.summary()),
        res.compare().to_numpy().tolist(),
        res.rank(res.params + 0.1),
        res.band(data.tail(3)).to_numpy().tolist(),
        res.resid.tolist(),
    ]


@pytest.mark.parametrize(
    "options", [{}, {"groups": "k", "weights": "k"}, {"ridge": 2}, {"noise": "exchangeable"}]
)
def test_copies_answer_alike(tmp_path, options):
    res = dc.sps(FORMULA, sample(), **options).fit(m=40)
    res.save(tmp_path / "fit")
    for other in (dc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(res)), copy.deepcopy(res)):
        assert answers(other, sample()) == answers(res, sample())
    assert b"secret" not in (tmp_path / "fit").read_bytes()


def test_a_fresh_process_answers_alike(tmp_path):
    res = dc.sps(FORMULA, sample()).fit(m=40)
    res.save(tmp_path / "fit")
    code = "import dfconf, sys; print(dfconf.load(sys.argv[1]).band().to_numpy().tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "fit"], text=True)
    assert printed.strip() == str(res.band().to_numpy().tolist())


def test_a_file_of_format_1_opens():
    saved, fresh = dc.load(FIXTURE), dc.sps(FORMULA, sample(), groups="k").fit(m=40, rng=1)
    np.testing.assert_allclose(saved.compare(), fresh.compare(), rtol=1e-8)
    np.testing.assert_allclose(saved.band(sample()), fresh.band(), rtol=1e-8)
    assert saved.rank(fresh.params + 0.1) == fresh.rank(fresh.params + 0.1)


def test_a_users_function_is_taken_again_at_load(tmp_path):
    def log(x):
        return x**2

    res = dc.sps("y ~ log(x)", sample()).fit(m=40)
    res.save(tmp_path / "fit")
    assert dc.load(tmp_path / "fit").predict(sample()).equals(res.predict(sample()))
    for without in (dc.load(tmp_path / "fit", eval_env={}), pickle.loads(pickle.dumps(res))):
        assert without.conf_int().equals(res.conf_int())
        with pytest.raises(dc.InputError, match="eval_env"):
            without.predict(sample())


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2020-03-28", periods=3, tz="Europe/Budapest"),
        pd.date_range("2020", periods=3),
        pd.period_range("2020", periods=3, freq="Q"),
        pd.to_timedelta([1, 2, 3], "h"),
        pd.interval_range(0, 3),
        pd.CategoricalIndex(["lo", "mid", "hi"], ["lo", "mid", "hi"], ordered=True),
        pd.Index(["é", "b", "c"]),
        pd.Index([1, "b", 2.5]),
        pd.Index([1, 2, 3], dtype="Int64"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_of_any_type_survive(tmp_path, labels):
    repeated = labels[np.arange(60) % 3]
    data = sample().set_axis(repeated).assign(g=repeated.to_flat_index())
    res = dc.sps("y ~ C(g)", data).fit(m=20)
    res.save(tmp_path / "fit")
    loaded = dc.load(tmp_path / "fit")
    assert loaded.resid.index.tolist() == data.index.tolist()
    assert loaded.predict(data).tolist() == res.predict(data).tolist()


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    res = dc.load(FIXTURE)
    res.save(tmp_path / "fit")
    before = (tmp_path / "fit").read_bytes()

    def full_disk(*args, **kwargs):
        raise OSError("no space")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="no space"):
        res.save(tmp_path / "fit")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_damage_is_reported_or_harmless(tmp_path):
    whole, expected = FIXTURE.read_bytes(), dc.load(FIXTURE).conf_int()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :] for at in range(0, len(whole), 397)
    ]
    refused = 0
    for content in (b"", b"y,x\n", pickle.dumps([]), whole[:-30], *flipped):
        (tmp_path / "fit").write_bytes(content)
        try:
            assert dc.load(tmp_path / "fit").conf_int().equals(expected)
        except dc.InputError as error:
            refused += "damaged" in str(error)
    assert refused > 0.9 * len(flipped)


def test_newer_and_incomplete_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 99}))
    _storage.write(tmp_path / "kind", "linear/other", {})
    _storage.write(tmp_path / "empty", "linear/sps", {})
    for name, message in (("newer", "Upgrade"), ("kind", "Upgrade"), ("empty", "damaged")):
        with pytest.raises(dc.InputError, match=message):
            dc.load(tmp_path / name)


def labelled_frame():
    labels = pd.Categorical(["b", "a", "secret"] * 10, ["secret", "b", "a"], ordered=True)
    frame = pd.DataFrame({"g": labels, "x": np.cos(range(30)), "y": np.sin(np.arange(30) ** 2)})
    return frame.set_index(pd.CategoricalIndex(labels, name="row"))


@pytest.mark.parametrize("terms", ["g", "C(g) + x", "I(x * g.map(g.value_counts()).astype(float))"])
def test_nothing_of_the_excluded_rows_is_saved(terms, tmp_path):
    data = labelled_frame()
    kept = (data.g != "secret").to_numpy()
    res = dc.conformal(f"y ~ {terms}", data, subset=kept, strata="g").fit()
    res.save(tmp_path / "fit")
    content = (tmp_path / "fit").read_bytes()
    assert b"secret" not in content and "secret".encode("utf-32-le") not in content
    loaded = dc.load(tmp_path / "fit")
    assert loaded.predict_interval(data[kept]).equals(res.predict_interval(data[kept]))


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_save_keeps_the_mode_of_the_file(mode, tmp_path):
    path = tmp_path / "fit"
    path.touch()
    path.chmod(mode)
    dc.conformal("y ~ x", labelled_frame()).fit().save(path)
    assert path.stat().st_mode & 0o777 == mode


def test_an_absent_module_is_named(tmp_path):
    module = types.ModuleType("no_longer_installed")
    module.twice = lambda x: 2 * x
    dc.conformal("y ~ m.twice(x)", labelled_frame(), eval_env={"m": module}).fit().save(
        tmp_path / "fit"
    )
    with pytest.raises(dc.InputError, match="no_longer_installed"):
        dc.load(tmp_path / "fit")


@pytest.mark.parametrize(
    ("old", "new"),
    [('"seed", 5', '"seed", 6'), ('"full"', '"cv+"'), ('"arrays": ', '"arrays": -'), ("{", "[")],
)
def test_an_edited_manifest_is_refused(old, new, tmp_path):
    dc.conformal("y ~ x", labelled_frame()).fit(rng=5).save(tmp_path / "fit")
    with (
        zipfile.ZipFile(tmp_path / "fit") as source,
        zipfile.ZipFile(tmp_path / "new", "w") as copy,
    ):
        for name in source.namelist():
            content = source.read(name)
            edited = name == "manifest.json"
            copy.writestr(name, content.replace(old.encode(), new.encode()) if edited else content)
    with pytest.raises(dc.InputError, match="damaged"):
        dc.load(tmp_path / "new")


@pytest.mark.parametrize("name", ["", "/", "/new/"])
def test_a_folder_is_refused_by_its_own_name(name, tmp_path):
    res = dc.ols("y ~ 1", {"y": np.arange(20.0)}).fit()
    with pytest.raises(IsADirectoryError, match="names a folder"):
        res.save(f"{tmp_path}{name}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("zone", ["UTC+01:30", "dateutil/Europe/Paris", "Asia/Tokyo"])
def test_times_in_any_zone_are_read_back(zone, tmp_path):
    if zone.startswith("dateutil") and pd.__version__.startswith("2.1"):
        pytest.skip("pandas 2.1 cannot make times in this zone")
    index = pd.date_range("2021-03-20", periods=20, tz=zone)
    res = dc.ols("y ~ 1", pd.DataFrame({"y": np.arange(20.0)}, index)).fit()
    res.save(tmp_path / "fit")
    assert list(dc.load(tmp_path / "fit").resid.index) == list(index)
