include { allocation } from '../workflows/support/tasks'

// From a pilot study: the donors and cells needed to find an effect.
process POWER {
    label 'follows_plan'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path('samples')

    output:
    tuple path('receipt.json'), path('out')

    script:
    """
    scverdict_power.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
