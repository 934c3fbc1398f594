include { allocation } from '../workflows/support/tasks'

// Ranks the workflows over all scenarios, and writes the tables and the report.
process GATHER {
    label 'follows_plan'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path(folders, stageAs: 'done/?'), path(files, stageAs: 'staged/?')

    output:
    tuple path('receipt.json'), path('out')

    script:
    """
    scverdict_gather.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
