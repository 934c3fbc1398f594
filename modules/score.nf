include { allocation } from '../workflows/support/tasks'

// Simulates each replicate of a scenario, runs the workflows, and scores them against the truth.
process SCORE {
    tag "${meta.id}"
    label 'follows_plan'
    label 'can_be_lost'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path(files, stageAs: 'staged/?')

    output:
    tuple val(meta), path('receipt.json'), path('out')

    script:
    """
    scverdict_score.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
