include { allocation } from '../workflows/support/tasks'

// The step that several workflows share: a correction, observation weights, or a test in each batch.
process CORRECT {
    tag "${meta.id}"
    label 'follows_plan'
    label 'can_be_lost'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path('samples'), path('cells')

    output:
    tuple val(meta), path('receipt.json'), path('out')

    script:
    """
    scverdict_correct.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
