include { allocation } from '../workflows/support/tasks'

// Tries the workflows on nulls and spike-ins made from the study's own cells.
process AUDITION {
    tag "${meta.id}"
    label 'follows_plan'
    label 'can_be_lost'
    ext needs: { meta }

    input:
    tuple val(meta), val(job), path('part'), path(folders, stageAs: 'done/?')

    output:
    tuple val(meta), path('receipt.json'), path('out')

    script:
    """
    scverdict_audition.py ${allocation(task)} <<'JOB'
    ${job}
    JOB
    """
}
