import json

import optuna

from autotune.cache import store
from autotune.report.table import COLUMNS
from autotune.tuning.collect import collect


def test_what_the_first_release_left_in_a_database_is_collected(tmp_path, pytestconfig):
    stored = json.loads((pytestconfig.rootpath / "tests/cache/cache-v1.json").read_text())
    url = f"sqlite:///{tmp_path}/studies.db"
    study = optuna.create_study(storage=url, study_name="autotune-blur-0123")
    outcome = {"device": "Example GPU", "platform": "Example", "entry": stored["entries"][0]}
    study.set_user_attr("outcome", outcome | {"rows": [dict.fromkeys(COLUMNS, "1")]})
    collected = collect(url, tmp_path / "reports")
    assert (collected.entries, len(collected.reports)) == (1, 1)
    assert store.read(*store.cache_files()).entries[0].variants[0].seen[0].local_size == (32, 4)
