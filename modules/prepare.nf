include { allocation } from '../workflows/support/tasks'

// Joins the files, checks the study, and sums its cells: out/samples/ and out/cells/.
process PREPARE {
    label 'follows_plan'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path(read, stageAs: 'read/?'), path(files, stageAs: 'staged/?')

    output:
    tuple path('receipt.json'), path('out')

    script:
    """
    scverdict_prepare.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
