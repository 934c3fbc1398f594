include { allocation } from '../workflows/support/tasks'

// Chooses a workflow, and writes the tables and the report.
process REPORT {
    label 'follows_plan'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path('samples'), path(outcomes, stageAs: 'done/?'), path(audition, stageAs: 'audition'), path(files, stageAs: 'staged/?')

    output:
    tuple path('receipt.json'), path('out')

    script:
    """
    scverdict_report.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
