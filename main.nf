#!/usr/bin/env nextflow

include { VALIDATE_RUN } from './workflows/validate'
include { STUDY } from './workflows/study'
include { ANALYZE } from './workflows/analyze'
include { PILOT } from './workflows/power'
include { BENCHMARK } from './workflows/benchmark'
include { usage } from './workflows/support/parameters'
include { accept } from './workflows/support/tasks'
include { publish } from './workflows/support/outputs'

workflow {
    if (params.help) {
        log.info(usage())
    }
    else {
        // [input: 'study.h5ad', outdir: 'results', options: [condition: 'group', ...], code: '3fa9...', ...]
        run = VALIDATE_RUN(params, args)

        // [receipt.json, results/]
        if (params.mode == 'benchmark') {
            results = BENCHMARK(run)
        }
        else if (params.mode == 'power') {
            results = PILOT(run, STUDY(run))
        }
        else {
            results = ANALYZE(run, STUDY(run))
        }

        results.combine(run).map { receipt, folder, valid -> publish(folder, valid.outdir, accept(receipt).failed) }
    }
}
