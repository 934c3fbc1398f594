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
    // [needs, job with every option, samples/, cells/, files of known genes, gene sets and bulk data]
    study = run.combine(prepared).map { valid, needs, samples, cells ->
        def inputs = layOut(namedFiles(valid.evaluation_files), valid.formats)
        [needs, toJson(valid.subMap('code', 'options') + [sources: inputs.sources]), samples, cells, inputs.files]
    }
    plan = CHECK(study).map { receipt -> accept(receipt) }.combine(study)

    // [[id: 'part-1 Combat_Wilcox', process: 'TEST', after: 'part-1 ComBat.1', ...], job, samples/, cells/]
    steps = plan
        .flatMap { planned, _needs, _job, samples, cells, _files ->
            planned.steps.collect { step -> [step.meta, toJson(step.job), samples, step.meta.cells ? cells : []] }
        }
        .branch { meta, _job, _samples, _cells ->
            correct: meta.process == 'CORRECT'
            test_batches: meta.process == 'TEST_BATCHES'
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
        .mix(steps.independent.map { step -> step + [[]] })
        .branch { meta, _job, _samples, _cells, _shared ->
            per_batch: meta.process == 'COMBINE'
            pooled: true
        }

    // [[[id: 'part-1 Combat_Wilcox', ...], outcomes/, receipt], ...]
    outcomes = TEST(tests.pooled)
        .mix(COMBINE(tests.per_batch))
        .map { meta, receipt, folder -> [meta, folder, accept(receipt)] }
        .toList()
    tested = plan.combine(outcomes.map { items -> [items] })

    AUDITION(
        tested.map { planned, _needs, _job, samples, cells, _files, items ->
            def working = items.collectMany { item -> item[2].working } + planned.audition.spared
            def tried = (working - items.collectMany { item -> item[2].dying }).toSet().toSorted()
            [planned.audition.meta, toJson(planned.audition.job + [workflows: tried]), samples, cells]
        }
    )

    // The list is empty if the audition's task was lost.
    heard = AUDITION.out.map { item -> accepted(item)[1] }.toList()
    REPORT(
        tested.combine(heard.map { folders -> [folders] }).map { planned, _needs, job, samples, _cells, files, items, audition ->
            [planned.report, job, samples, inOrder(items), audition, files]
        }
    )

    emit:
    REPORT.out
}
