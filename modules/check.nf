include { allocation } from '../workflows/support/tasks'

// Shows what `scverdict check` shows, and plans the other tasks.
process CHECK {
    label 'follows_plan'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path('samples'), path('cells'), path(files, stageAs: 'staged/?')

    output:
    path 'receipt.json'

    script:
    """
    scverdict_check.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
