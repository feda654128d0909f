import pytest
from hypothesis import given
from hypothesis import strategies as st

from markethall.results.errors import InputError
from markethall.workloads.market.tasks.answers import final_answer
from markethall.workloads.market.tasks.protocol import SourceSetup
from markethall.workloads.market.tasks.questions import Questions
from markethall.workloads.protocol import Setup
from support.endpoint import Endpoint
from support.sweeps import play, quiz, workloads_of


@pytest.mark.parametrize(
    ("reply", "right", "accepted"),
    [
        ("Two and two.\nAnswer: 4", "4", True),
        ("**Final answer:** 1,200.", "1200", True),
        ("Answer:\n\n$\\boxed{3/4}$", "0.75", True),
        ("Answer: 3\nNo, wait.\nAnswer: `Monday`\nI hope that helps.", "monday", True),
        ("3.50", "3,5", True),
        ("Answer: 15%", "15 %", True),
        (r"Answer: \(42\)", "42", True),
        ("Answer: $42$.", "42", True),
        (r"Answer: \(\boxed{1{,}200}\)", "1200", True),
        ("Answer:\n\\[\n\\boxed{42}\n\\]", "42", True),
        ("So\n$$\n\\boxed{-\\dfrac{3}{4}}\n$$", "-0.75", True),
        ("Answer:\n```text\nParis\n```", "Paris", True),
        (r"Answer: $\boxed{\text{Paris}}$", "Paris", True),
        (r"Answer: $15\%$", "15%", True),
        ("Answer: -$5", "-5", True),
        ("Six sevens. Final answer: 42", "42", True),
        ("- Answer: 5\nThat is all.", "5", True),
        ("Answer: 5\nA common wrong answer: 6", "5", True),
        (r"Answer: \boxed{4} or \boxed{5}", "4", False),
        (r"Answer: 1\frac{1}{2}", "11/2", False),
        (r"Answer: \sqrt{4}", "4", False),
        ("Answer: 14", "4", False),
        ("Answer: -4", "4", False),
        ("Answer: 4 or 5", "4", False),
        ("Answer: not Monday", "Monday", False),
        ("Answer: 9007199254740993", "9007199254740992", False),
    ],
)
def test_answers_are_compared_by_value(reply, right, accepted):
    assert Questions.check(final_answer(reply), {"answers": [right], "tolerance": 0}) is accepted


def test_a_tolerance_includes_its_edge():
    key = {"answers": ["0.3"], "tolerance": 0.1}
    assert [Questions.check(answer, key) for answer in ("0.4", "0.2", "0.41")] == [True, True, False]


@given(st.text() | st.text("0123456789e/., -$%\u0663", max_size=12))
def test_no_reply_crashes_the_checker_or_passes_by_accident(reply):
    assert not Questions.check(final_answer(reply), {"answers": ["8675309.25", "zebra"], "tolerance": 0})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question\nWhy?", "answer"),
        ("question,answer\nWhy?,\n", "row 2"),
        ("id,question,answer\na,Why?,1\na,How?,2", "row 3.*same id"),
        ("question,answer\nWhy?,1\nWhy?,2", "row 3.*same question"),
        ("question,answer,date\nWhy?,1,01/02/2024", "row 2.*year first"),
        ("question,answer,tolerance\nWhy?,because,1", "row 2.*a number"),
    ],
)
def test_a_bad_file_is_refused_with_its_row(tmp_path, content, message):
    sweep = quiz(tmp_path)
    (tmp_path / "questions.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        workloads_of(sweep, tmp_path)


@pytest.mark.parametrize(
    "dates",
    [
        ("2025-01-13", "2025/02/03"),
        ("13.01.2025", "3.2.2025"),
        ("1/13/2025", "2/3/2025"),
        ("13 Jan 2025", "February 3 2025"),
    ],
)
def test_dates_and_topics_are_read_as_people_type_them(tmp_path, dates):
    (tmp_path / "q.csv").write_text("question,answer,topic,date\nA?,1,Sums,{}\nB?,2,sums.,{}".format(*dates))
    tasks = Questions(SourceSetup("q.csv", Setup({}, {}, tmp_path, tmp_path / "run"))).tasks()
    assert [(task.repo, str(task.date)) for task in tasks] == [("Sums", "2025-01-13"), ("Sums", "2025-02-03")]


def test_the_key_is_never_sent_and_mending_it_regrades_with_no_call(tmp_path):
    with Endpoint(lambda asked: '{"p": 1, "tokens": 9, "usd": 0}\nAnswer: Canberra') as endpoint:
        sweep, passed = quiz(tmp_path, agents={"m": endpoint.agent("m")}), []
        for key in ("Sydney", "Canberra"):
            (tmp_path / "questions.csv").write_text(f"question,answer\nThe capital of Australia?,{key}")
            passed.append(play(sweep, tmp_path).summary.data["coverage"]["m"]["attempts"]["passed"])
    assert passed == [0, 1] and endpoint.served().calls == 2
    assert not any("Sydney" in str(asked.body) for asked in endpoint.asked)
