include { allocation } from '../workflows/support/tasks'

// The last step of some workflows: their test, or the combination of their tests in each batch.
process TEST {
    tag "${meta.id}"
    label 'follows_plan'
    label 'can_be_lost'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path('samples'), path(cells, stageAs: 'cells'), path(shared, stageAs: 'shared')

    output:
    tuple val(meta), path('receipt.json'), path('out')

    script:
    """
    scverdict_test.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
