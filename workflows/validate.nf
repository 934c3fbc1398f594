include { VALIDATE } from '../modules/validate'
include { checkLimits ; givenParameters } from './support/parameters'
include { possibleSheet ; layOut } from './support/inputs'
include { accept ; forget ; toJson } from './support/tasks'
include { checkFolder ; checkNotAResult } from './support/outputs'

// Checks the parameters and the output folder, and finds out which code the tasks run.
workflow VALIDATE_RUN {
    take:
    parameters
    stray_words

    main:
    checkLimits(parameters)
    visible_code = codeSeenFromHere()
    sheet = layOut(possibleSheet(parameters.input ?: parameters.data), null)
    VALIDATE(toJson(givenParameters(parameters, stray_words) + [sources: sheet.sources, seen: visible_code]), sheet.files)

    run = VALIDATE.out.map { receipt_file ->
        def receipt = accept(receipt_file)
        // Code that only a task can see, as in a container, may have changed by the next run.
        if (receipt.run.code != visible_code) {
            forget(receipt_file)
        }
        checkNotAResult(receipt.run.input, receipt.run.outdir)
        checkFolder(receipt.run.outdir, receipt.run.writes)
        receipt.run
    }

    emit:
    run
}

// A digest of the package, plug-ins and libraries that this machine would run, or nothing if it has none.
def codeSeenFromHere() {
    if (workflow.containerEngine) {
        return ''
    }
    def probe = ["${projectDir}/bin/scverdict-python", '-m', 'scverdict.pipeline.environment'].execute()
    probe.consumeProcessErrorStream(new StringBuilder())
    return probe.text.trim()
}
