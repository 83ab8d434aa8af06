import json

from overflight_bench.latency import format_latencies


def test_latency_is_measured_with_the_accuracy_beside_it(call):
    (result,) = json.loads(call("overflight-bench", "latency", "--case", "0.2:60", "--frames", 6, "--json").stdout)
    assert (result["megapixels"], result["targets"], result["frames_in"]) == (0.2, 60, 6)
    assert result["latency_ms"]["max"] >= result["stage_ms"]["ingest"]["max"] > 0
    assert result["memory_mb"] > 0 and result["idf1"]["pedestrian"] > 30
    assert f"{result['frames_dropped']}/6" in format_latencies([result])


def test_a_bad_case_or_engine_is_named(call):
    assert "--case 2MP" in call("overflight-bench", "latency", "--case", "2MP", status=2).stderr
    assert "--engine" in call("overflight-bench", "latency", "--case", "0.1:10", "--engine", "x", status=2).stderr
