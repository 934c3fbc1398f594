include { READ } from '../modules/read'
include { PREPARE } from '../modules/prepare'
include { countsFile ; layOut ; namedFiles } from './support/inputs'
include { accept ; toJson } from './support/tasks'

workflow STUDY {
    take:
    run

    main:
    // A task for each file of counts. Its job has only what bears on reading, so that the rest leaves it cached.
    READ(
        run.flatMap { valid ->
            valid.reads.collect { read ->
                def inputs = layOut([countsFile(valid, read.job.input, read.job.listed)] + namedFiles(read.files), valid.formats)
                def bytes = Math.min(10 * inputs.bytes as long, read.most_bytes as long)
                [[id: read.id, name: read.job.input, bytes: bytes, cpus: 2], toJson(read.job + [sources: inputs.sources]), inputs.files]
            }
        }
    )

    // [[name: 'sample 1.h5', bytes: 2e7, folder: out/], ...]
    read = READ.out
        .map { meta, receipt, folder -> [name: meta.name, bytes: accept(receipt).bytes, folder: folder] }
        .toSortedList { first, second -> first.name <=> second.name }

    PREPARE(
        run.combine(read.map { files -> [files] }).map { valid, files ->
            def inputs = layOut(namedFiles((valid.listed ? [valid.input] : []) + valid.study_files), valid.formats)
            def job = [code: valid.code, input: valid.input, is_sheet: valid.listed as boolean, options: valid.study_options]
            def needs = [bytes: files.sum(0) { one -> one.bytes }, cpus: 2]
            [needs, toJson(job + [read: files*.name, sources: inputs.sources]), files*.folder, inputs.files]
        }
    )

    emit:
    // [[bytes: 2e8, cpus: 1], samples/, cells/]
    PREPARE.out.map { receipt, folder -> [accept(receipt).needs, folder.resolve('samples'), folder.resolve('cells')] }
}
