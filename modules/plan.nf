include { allocation } from '../workflows/support/tasks'

// Checks a benchmark's suite and any real study, and lists the scenarios.
process PLAN {
    label 'follows_plan'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path(files, stageAs: 'staged/?')

    output:
    path 'receipt.json'

    script:
    """
    scverdict_plan.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
