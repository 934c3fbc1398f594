include { CHECK } from '../modules/check'
include { CORRECT ; CORRECT as TEST_BATCHES } from '../modules/correct'
include { TEST ; TEST as COMBINE } from '../modules/test'
include { AUDITION } from '../modules/audition'
include { REPORT } from '../modules/report'
include { layOut ; namedFiles } from './support/inputs'
include { accept ; accepted ; inOrder ; toJson } from './support/tasks'

workflow ANALYZE {
    take:
    run
    prepared

    main:
    // [needs, job with every option, prepared/, files of known genes, gene sets and bulk data]
    study = run.combine(prepared).map { valid, needs, folder ->
        def inputs = layOut(namedFiles(valid.evaluation_files))
        [needs, toJson(valid.subMap('code', 'options') + [sources: inputs.sources]), folder, inputs.files]
    }
    plan = CHECK(study).map { receipt -> accept(receipt) }.combine(study)

    // [[id: 'part-1 Combat_Wilcox', part: 'part-1', process: 'TEST', after: 'part-1 ComBat.1', ...], job, part-1/]
    steps = plan
        .flatMap { planned, _needs, _job, folder, _files ->
            planned.steps.collect { step -> [step.meta, toJson(step.job), folder.resolve(step.meta.part)] }
        }
        .branch { meta, _job, _part ->
            correct: meta.process == 'CORRECT'
            test_batches: meta.process == 'TEST_BATCHES'
            audition: meta.process == 'AUDITION'
            dependent: meta.after
            independent: true
        }

    // ['part-1 ComBat.1', shared/]
    shared = CORRECT(steps.correct)
        .mix(TEST_BATCHES(steps.test_batches))
        .map { item -> accepted(item) }
        .map { meta, folder -> [meta.id, folder] }
    tests = steps.dependent
        .map { step -> [step[0].after] + step }
        .combine(shared, by: 0)
        .map { step -> step.tail() }
        .mix(steps.independent.map { meta, job, part -> [meta, job, part, []] })
        .branch { meta, _job, _part, _shared ->
            per_batch: meta.process == 'COMBINE'
            pooled: true
        }

    // [[id: 'part-1 Combat_Wilcox', ...], outcomes/]
    outcomes = TEST(tests.pooled).mix(COMBINE(tests.per_batch)).map { item -> accepted(item) }

    // A part's audition starts once its tests are done; if one of them was lost, once all tests are.
    tested = steps.audition
        .map { step -> [step[0].part, step] }
        .combine(outcomes.map { item -> [item[0].part, item] }, by: 0)
        .map { part, step, item -> [groupKey(part, step[0].tests), step, item] }
        .groupTuple(remainder: true)
        .map { _part, same_steps, items -> same_steps[0] + [inOrder(items)] }
    auditions = AUDITION(tested).map { item -> accepted(item) }

    REPORT(
        plan.combine(outcomes.mix(auditions).toList().map { items -> [inOrder(items)] })
            .map { planned, _needs, job, folder, files, done -> [planned.report, job, folder.resolve('study.pickle'), done, files] }
    )

    emit:
    REPORT.out
}
