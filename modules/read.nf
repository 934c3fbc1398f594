include { allocation } from '../workflows/support/tasks'

// Reads and checks one file of counts, and packs it.
process READ {
    tag "${meta.id}"
    label 'follows_plan'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path(files, stageAs: 'staged/?')

    output:
    tuple val(meta), path('receipt.json'), path('out')

    script:
    """
    scverdict_read.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
