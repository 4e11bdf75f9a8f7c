"""`eps sql` says when it answers from less than the whole of a study."""

QUERY = ("sql", "select count(*) from rollouts")


def test_missing_files_and_changed_inputs_are_named(lab):
    lab.write()
    lab.build()
    assert lab.eps(*QUERY).err == ""

    lab.write(sampling={"seed": 1})
    lab.build(until="anchors")
    assert "tone is out of date" in lab.eps(*QUERY).err

    lab.store.shard(lab.store.current("tone", "grid", "pet__ce__steered")).path("rollouts").unlink()
    answered = lab.eps(*QUERY)
    assert answered.status == 0 and "tone lacks files in 1 of its partitions" in answered.err
