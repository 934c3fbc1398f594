include { POWER } from '../modules/power'
include { toJson } from './support/tasks'

workflow PILOT {
    take:
    run
    prepared

    main:
    POWER(run.combine(prepared).map { valid, needs, folder -> [needs, toJson(valid.subMap('code', 'options')), folder] })

    emit:
    POWER.out
}
