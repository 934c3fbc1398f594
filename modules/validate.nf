include { allocation } from '../workflows/support/tasks'

// Checks the parameters, and lists the files that a sample sheet names.
process VALIDATE {
    label 'small'

    input:
    val job
    path files, stageAs: 'staged/?'

    output:
    path 'receipt.json'

    script:
    """
    scverdict_validate.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
