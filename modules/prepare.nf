include { allocation } from '../workflows/support/tasks'

// Reads and checks the study, and writes the cells of each comparison.
process PREPARE {
    label 'follows_input'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path(files, stageAs: 'staged/?')

    output:
    tuple path('receipt.json'), path('out')

    script:
    """
    scverdict_prepare.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
