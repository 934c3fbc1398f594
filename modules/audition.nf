include { allocation } from '../workflows/support/tasks'

// Tries the workflows on nulls and spike-ins made from the study's own counts.
process AUDITION {
    label 'follows_plan'
    label 'can_be_lost'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path('samples'), path('cells')

    output:
    tuple val(meta), path('receipt.json'), path('out')

    script:
    """
    scverdict_audition.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
