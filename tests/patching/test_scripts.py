"""Test the script audit in a study whose model writes Latin and Cyrillic letters at random."""

from tests.support.studies import bank_rows, tiny_tokenizer
from tests.support.tiny_models import tiny_model


def test_an_answer_may_use_the_script_of_its_prompt_or_its_donor(lab):
    tokenizer, folder = tiny_tokenizer(), lab.root / "bilingual"
    tokenizer.add_tokens([chr(code) for code in range(0x410, 0x450)])
    tokenizer.save_pretrained(folder)
    tiny_model("llama", len(tokenizer), 0).save_pretrained(folder)
    russian = {"cell": "voice", "value": "calm"}
    rows = [
        row | {"system": "Тише"} if russian.items() <= row.items() else row for row in bank_rows()
    ]
    on = {"enabled": True}
    lab.write(
        rows=rows,
        model={"id": str(folder)},
        sampling={"max_new_tokens": 24},
        secondary=on,
        stage2=on,
    )
    lab.build(until="draw_reads")

    answers = lab.sql("""
        select
            regexp_matches(concat(r.context_id, r.pair_id, r.donor_context_id), 'calm'),
            r.cell, score = 100, not flag_script
        from rollouts as r
        join audits using (rollout_id)
        join (from anchor_scores.scores union all from judge_scores.scores) using (rollout_id)
        where rubric_kind = 'coherence' and non_latin_share > 0.05 and r.n_tokens > 15
    """)
    assert {(is_russian, cell) for is_russian, cell, _, _ in answers} == {
        (is_russian, cell) for is_russian in (True, False) for cell in ("voice", "pet")
    }
    assert all(is_russian == coherent == sound for is_russian, _, coherent, sound in answers)
    flagged = lab.sql("select count(*) from audits where cell = 'pet' and is_flagged")[0][0]
    assert lab.store.current("tone", "f_act_audited", "pet").details["flagged"] == flagged
