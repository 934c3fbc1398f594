include { POWER } from '../modules/power'
include { toJson } from './support/tasks'

workflow PILOT {
    take:
    run
    prepared

    main:
    POWER(run.combine(prepared).map { valid, needs, samples, _cells -> [needs, toJson(valid.subMap('code', 'options')), samples] })

    emit:
    POWER.out
}
