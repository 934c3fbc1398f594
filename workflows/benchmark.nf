include { PLAN } from '../modules/plan'
include { SCORE } from '../modules/score'
include { GATHER } from '../modules/gather'
include { layOut ; namedFiles ; studyFiles } from './support/inputs'
include { accept ; accepted ; inOrder ; toJson } from './support/tasks'

workflow BENCHMARK {
    take:
    run

    main:
    PLAN(
        run.map { valid ->
            def suite_file = valid.suite =~ /\.\w+$/ ? [valid.suite] : []
            def inputs = layOut(studyFiles(valid) + namedFiles(suite_file + valid.evaluation_files), valid.formats)
            def job = valid.subMap('code', 'suite', 'size', 'regime', 'input', 'options') + [sources: inputs.sources]
            [[bytes: 10 * inputs.bytes, cpus: 2], toJson(job), inputs.files]
        }
    )
    plan = run.combine(PLAN.out.map { receipt -> accept(receipt) })

    // [[id: 'nested_3v3', needs_data: false, ...], job, []]
    scenarios = plan.flatMap { valid, planned ->
        def data = layOut(studyFiles(valid), valid.formats)
        def real = [input: valid.input, metadata: valid.options.metadata, sources: data.sources]
        planned.steps.collect { step ->
            step.meta.needs_data
                ? [step.meta + [bytes: step.meta.bytes + 10 * data.bytes], toJson(step.job + real), data.files]
                : [step.meta, toJson(step.job), []]
        }
    }
    scores = SCORE(scenarios).map { item -> accepted(item) }

    GATHER(
        plan.combine(scores.toList().map { items -> [inOrder(items)] })
            .map { valid, planned, done ->
                def inputs = layOut(namedFiles(valid.evaluation_files), valid.formats)
                def job = valid.subMap('code', 'options') + [plan: planned.plan, sources: inputs.sources]
                [planned.report, toJson(job), done, inputs.files]
            }
    )

    emit:
    GATHER.out
}
