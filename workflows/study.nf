include { PREPARE } from '../modules/prepare'
include { layOut ; studyFiles } from './support/inputs'
include { accept ; toJson } from './support/tasks'

workflow STUDY {
    take:
    run

    main:
    // Only the options that shape the study are in this job, so that the others leave it cached.
    PREPARE(
        run.map { valid ->
            def inputs = layOut(studyFiles(valid))
            def job = [code: valid.code, input: valid.input, options: valid.study_options, sources: inputs.sources]
            [[bytes: inputs.bytes], toJson(job), inputs.files]
        }
    )

    emit:
    // [[bytes: 2e8, cpus: 1], prepared/]: the study and its parts. A part is one comparison, or several small ones.
    PREPARE.out.map { receipt, folder -> [accept(receipt).needs, folder] }
}
