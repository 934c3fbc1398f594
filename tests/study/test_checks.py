"""Things that are not cells or replicates, and labels that are misread: each is mended, or stops the run."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from support.commands import run_command
from support.studies import PAIRED, make_study, nested, paired, with_counts

import scverdict
from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.study.checks.leftovers import named_leftovers
from scverdict.study.checks.outliers import missing_codes
from scverdict.study.prepare import prepare
from scverdict.study.saved import samples_anndata


def prepared(data, **options):
    return prepare(data, Options.parse(PAIRED | options))[0]


def refusal(data, **options):
    with pytest.raises(InputError) as caught:
        prepared(data, **options)
    return str(caught.value)


def said(study):
    return " ".join(note.message for note in study.notes)


def assert_same_samples(study, clean):
    pd.testing.assert_frame_equal(study.samples, clean.samples)
    assert (study.sums != clean.sums).nnz == 0


def labelled(data, **columns):
    data = data.copy()
    data.obs = data.obs.assign(**columns)
    return data


def joined(*parts):
    return anndata.concat(parts, index_unique="-")


def donors_differ(samples, **settings):
    """Donors differ far more than one donor's samples do."""
    data = make_study(samples, genes=200, sample_sd=0.03, **settings)
    rng, donor = np.random.default_rng(1), pd.factorize(data.obs["donor"])[0]
    kept = np.exp(rng.normal(-0.7, 0.3, (donor.max() + 1, 200))).clip(max=1)[donor]
    return anndata.AnnData(csr_matrix(rng.binomial(data.X.toarray(), kept)), data.obs, data.var)


@pytest.mark.parametrize("shared", [40, 12])
def test_copies_whole_or_in_part(shared):
    clean = make_study(nested(3))
    fresh = make_study([{"donor": "again", "group": "ctrl"}], seed=1)[shared:]
    data = joined(clean, labelled(clean[:shared], donor="again"), fresh)
    message = refusal(data)
    assert "'ctrl_0' and 'again'" in message and "--exclude donor=again" in message
    assert_same_samples(prepared(data, exclude="donor=again"), prepared(clean))
    assert len(prepared(data, skip_check="copies").samples) == 7


def test_copies_that_were_counted_anew():
    clean = make_study(nested(3), genes=200)
    again = labelled(clean[:40], donor="again")
    again.X = csr_matrix(np.random.default_rng(0).binomial(again.X.toarray(), 0.9))
    assert "closer than two counts" in refusal(joined(clean, again))


def test_estimated_counts_may_vary_less_than_real_ones():
    data = make_study(nested(), genes=200, cells=100, sample_sd=0)
    data.X = data.X * 0.2
    study = prepared(data, estimated_counts=True)
    sums = anndata.AnnData(study.sums, study.samples.rename(index=str, columns={"condition": "group"}))
    assert len(prepared(sums, estimated_counts=True, cell_counts="cells").samples) == 8


def test_cells_of_few_genes_are_equal_by_chance():
    assert len(prepared(make_study(nested(), genes=3, changed=0, cells=300)).samples) == 8


def test_leftovers_are_left_out():
    clean = make_study(paired())
    rest = labelled(make_study(paired(2), seed=1), donor=["Doublet", "unassigned", "d0/d1", "Negative"] * 40)
    study = prepared(joined(clean, rest))
    assert_same_samples(study, prepared(clean))
    assert "160 of 480 cells are a demultiplexer's leftovers" in said(study)


@pytest.mark.parametrize(
    ("donors", "leftovers"),
    [
        (["0", "1"], ["0/1", "1/0"]),
        (["HTO1", "HTO2"], ["HTO1_HTO2", "Negative"]),
        (["SampleTag01_hs"], ["Multiplet", "Undetermined"]),
        (["run1_donor0"], ["run1_doublet", "run1_negative"]),
        (["1015", "1016"], ["AMB", "DBL"]),
        (["AMB", "JK", "negative_1", "negative_2", "1", "2", "1_2"], []),
        (["positive", "negative"], []),
    ],
)
def test_how_demultiplexers_name_them(donors, leftovers):
    assert sorted(named_leftovers([*donors, *leftovers])) == sorted(leftovers)


@pytest.mark.parametrize("label", ["nicht zugeordnet", "NA"])
def test_leftovers_under_any_name_are_a_mix_of_the_donors(label):
    data = donors_differ(paired(), cells=200)
    assert len(prepared(labelled(data, donor=data.obs["donor"].replace("d0", label))).samples) == 8
    mixed = labelled(data, donor=data.obs["donor"].mask(np.arange(data.n_obs) % 5 == 0, label))
    assert f"the cells of {label!r} are just a mix" in refusal(mixed)


def renumbered(sizes, **columns):
    samples = [
        {"donor": f"{group}{number}", "mouse": f"m{number + 1}", "group": group}
        for group, size in zip(("ctrl", "stim"), sizes, strict=True)
        for number in range(size)
    ]
    for name, values in columns.items():
        samples = [sample | {name: value} for sample, value in zip(samples, values, strict=True)]
    return donors_differ(samples)


@pytest.mark.parametrize(
    ("sizes", "columns", "sign"),
    [
        ((2, 7), {}, "1 to 2 in 'ctrl' and 1 to 7 in 'stim'"),
        ((3, 3), {"V7": list("FMFMMF")}, "'m1' has both 'F' and 'M' in column 'V7'"),
        ((3, 3), {"Geschlecht": [1, 2, 1, 2, 2, 1]}, "in column 'Geschlecht'"),
        ((3, 3), {"age": [30, 55, 41, 62, 28, 47]}, "'m1' has both '30' and '62'"),
        ((3, 3), {"edad": [3, 3, 3, 24, 24, 24]}, "'m1' has both '3' and '24'"),
    ],
)
def test_donors_numbered_within_each_group(sizes, columns, sign):
    data = renumbered(sizes, **columns)
    message = refusal(data, donor="mouse")
    assert sign in message and "--donors-within group" in message
    study = prepared(data, donor="mouse", donors_within="group")
    assert (study.sums != prepared(data).sums).nnz == 0 and study.samples["donor"].is_unique
    again = prepared(samples_anndata(study), donor="mouse", donors_within="group")
    assert again.samples["donor"].equals(study.samples["donor"])


def test_two_sexes_by_expression():
    data = renumbered((3, 3))
    female = data.obs["donor"].isin(["ctrl0", "ctrl1", "stim2"]).to_numpy()

    def by_sex(counts):
        counts[~female, 10] = counts[female, 11] = 0

    data = with_counts(data, by_sex)
    data.var_names = [{10: "Xist", 11: "Ddx3y"}.get(row, name) for row, name in enumerate(data.var_names)]
    assert "expresses XIST" in refusal(data, donor="mouse")


def test_paired_studies_go_on():
    assert len(prepared(renumbered((4, 4)), donor="mouse").samples) == 8, "weak pairing alone"
    lost_the_last = donors_differ(paired(7)[2:-1])
    assert len(prepared(lost_the_last).samples) == 11
    ages = [30, 55, 41, 62, 35, 61, 45, 68]
    assert len(prepared(renumbered((4, 4), age=ages), donor="mouse").samples) == 8, "donors grow older"


@pytest.mark.parametrize("design", [nested(3), paired(4)])
def test_batches_that_are_one_donors_libraries(design):
    data = donors_differ([sample | {"run": f"{sample}{half}"} for sample in design for half in "ab"])
    data.obs = data.obs.rename(columns={"donor": "PID"})
    assert "Add --donor PID" in refusal(data, donor=None, batch="run")
    assert len(prepared(data, donor="run").samples) == 2 * len(design)


def test_batches_that_only_share_a_site():
    data = donors_differ([sample | {"site": place % 2} for place, sample in enumerate(nested(4))])
    data.obs = data.obs.rename(columns={"donor": "run"})
    assert len(prepared(data, donor=None, batch="run").samples) == 8


@pytest.mark.parametrize(("depth", "droplets"), [(0.002, 400), (0.02, 1500), (0.012, 8000)])
def test_empty_droplets_in_one_sample(depth, droplets):
    clean = make_study(nested(3), genes=200)
    clean.X *= 8
    soup = np.random.default_rng(0).poisson(clean.X.mean(axis=0).A1 * depth, (droplets, 200))
    data = joined(
        clean,
        anndata.AnnData(
            csr_matrix(soup),
            clean.obs.iloc[[0] * droplets].reset_index(drop=True).rename(index=str),
            clean.var,
        ),
    )
    message = refusal(data)
    assert "empty droplets" in message and "'ctrl_0 / ctrl'" in message
    least = int(message.split("--min-counts ")[1].split(".")[0])
    assert_same_samples(prepared(data, min_counts=least), prepared(clean))
    assert prepared(data, min_counts=0).samples["cells"].max() > droplets


def test_max_mito_behind_a_genomes_name():
    def dying(counts):
        counts[:5, 0] = 10_000

    data = with_counts(make_study(nested()), dying)
    data.var_names = ["GRCh38_MT-CO1", *("GRCh38_" + data.var_names[1:])]
    assert "5 of 320 cells have over 50%" in said(prepared(data, max_mito=50))


@pytest.mark.parametrize("as_category", [False, True])
def test_spellings_are_one_level_and_signs_are_not(as_category):
    clean = make_study(
        [sample | {"type": kind} for sample in nested() for kind in ("CD16+", "CD16-", "NK/T", "NKT")],
        cells=12,
    )
    data = clean.copy()
    for name, odd in (("group", "Ctrl"), ("group", "ctrl."), ("type", " cd16+"), ("donor", "CTRL_0")):
        data.obs.iloc[
            np.flatnonzero(data.obs[name] == odd.strip(" .").lower().replace("cd", "CD"))[:5],
            data.obs.columns.get_loc(name),
        ] = odd
    if as_category:
        data.strings_to_categoricals()
    study = prepared(data, cell_type="type")
    assert_same_samples(study, prepared(clean, cell_type="type"))
    assert study.samples["cell_type"].nunique() == 4 and "'Ctrl', 'ctrl.' as 'ctrl'" in said(study)
    assert prepared(data, reference="Ctrl").outlines[0].contrast == "stim vs Ctrl"
    assert "CTRL_0" not in set(prepared(data, exclude="donor=ctrl_0").samples["donor"])


@pytest.mark.parametrize("levels", [("AA", "Aa", "aa"), ("sox2", "SOX2")])
def test_case_that_is_meant(levels):
    study = prepared(make_study(nested(3, levels)), reference=levels[0], donor="donor")
    assert len(study.outlines) == len(levels) - 1


def test_a_code_for_a_missing_age():
    ages = [34, 51, 999, 45, 60, 38, 29, 47]
    data = make_study([sample | {"age": age} for sample, age in zip(nested(), ages, strict=True)])
    assert "--exclude age=999" in refusal(data, covariate="age")
    clean = prepared(data, covariate="age", exclude="age=999")
    from_r = labelled(data, age=data.obs["age"].replace(999, -(2**31)))
    assert_same_samples(prepared(from_r, covariate="age"), clean)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([24, 31, 45, -1], [-1]),
        ([0, 1, 1, -99], [-99]),
        ([22.5, 31.0, 27.2, 9999], [9999]),
        ([34, 45, 51, 38, 60, 450], [450]),
        ([61, 75, 88, 99], []),
        ([-1, 1, 3, 7, 14], []),
        ([0, 0.1, 1, 10, 100, 1000, 10_000], []),
        ([1, 2, 3, 4, 5, 60, 60], []),
    ],
)
def test_which_numbers_are_codes(values, codes):
    assert missing_codes(np.array(values, float), np.arange(len(values))) == codes


def test_a_cell_type_of_empty_cells_is_named():
    data = make_study([sample | {"type": kind} for sample in nested() for kind in "AB"], cells=12)

    def emptied(counts):
        counts[data.obs["type"] == "B"] = 0

    assert "1 of 2 cell types have no cell left: 'B'." in said(
        prepared(with_counts(data, emptied), cell_type="type")
    )


def test_spike_ins_stay_where_they_may_be_the_reference(tmp_path):
    data = make_study(nested())
    data.var_names = [*data.var_names[:30], *(f"ERCC-{number:05}" for number in range(30))]
    (path := tmp_path / "spikes.txt").write_text("\n".join(data.var_names[30:]))
    assert len(prepared(data).genes) == 30
    assert len(scverdict.test(data, **PAIRED, reference_genes=path)) == 60


@pytest.mark.parametrize("command", ["check", "test", "analyze"])
def test_every_command_stops(command, tmp_path):
    renumbered((2, 7)).write_h5ad(path := tmp_path / "study.h5ad")
    result = run_command(command, path, **PAIRED | {"donor": "mouse"}, outdir=tmp_path / "out")
    assert result.exit_code == 2 and "--donors-within" in result.output and not (tmp_path / "out").exists()
