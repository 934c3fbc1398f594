// Writes the output folder by the rules, and with the manifest, of src/scverdict/run/outputs.py.
// publishDir would leave an earlier run's tables and replace anyone's files, and a task cannot do the job,
// since it may have no access to the folder. Nor can Python here: this machine may lack it, and the folder may be in S3.

include { locate ; realPath } from './inputs'
include { readJson ; toJson } from './tasks'

def publish(results, outdir, failed) {
    def folder = file(outdir, glob: false)
    def scratch = folder.resolve(".scverdict-partial-${UUID.randomUUID()}")
    try {
        replaceFiles(results, outdir, scratch)
        scratch.deleteDir()
    }
    catch (IOException problem) {
        scratch.deleteDir()
        def reason = problem instanceof java.nio.file.FileSystemException ? problem.reason : null
        error("Cannot write to ${outdir}: ${reason ?: problem}. Mend that, and run again with -resume.")
    }
    folder.resolve('pipeline_info').mkdirs()
    folder.resolve("pipeline_info/versions-${workflow.runName}.json").text = toJson(
        [nextflow: "${workflow.nextflow.version}", pipeline: workflow.manifest.version, commit: workflow.commitId, profile: workflow.profile]
    )
    log.info("Report: ${folder.resolve('report.html').toUriString()}")
    if (failed) {
        error('Some steps failed, as listed above and in the report. The other results are written; -resume tries the failed steps again.')
    }
    return folder
}

// Stops unless files of these names can be written without loss.
def checkFolder(outdir, names) {
    def folder = file(outdir, glob: false)
    if (folder.isFile()) {
        error("Cannot write to ${outdir}: it is not a folder.")
    }
    def present = names.findAll { name -> folder.resolve(name).exists() || folder.resolve(name).isLink() }
    def foreign = present - ownFiles(folder)
    if (foreign) {
        error("${outdir} already has '${foreign.join("', '")}', which scverdict did not write or which has been changed since. Move that away, or choose another output folder.")
    }
}

def checkNotAResult(input, outdir) {
    def folder = file(outdir, glob: false)
    def results = recorded(folder).collect { entry -> folder.resolve(entry[0]) }.findAll { path -> path.exists() }
    if (input && realPath(locate(input, null)) in results.collect { path -> realPath(path) }) {
        error("${input} is a result in ${outdir}, which this run would replace. Choose another folder.")
    }
}

def replaceFiles(results, outdir, scratch) {
    def folder = scratch.parent
    def written = readJson(manifest(results))
    def names = written.collect { entry -> entry[0] }.toSorted { name -> name == 'run.json' }
    names.each { name -> results.resolve(name).copyTo(scratch.resolve(name)) }
    checkFolder(outdir, names)
    def earlier = ownFiles(folder)
    // Claiming both sets first lets the next run clean up, should this one be killed halfway.
    writeManifest(recorded(folder) + written, scratch)
    // Nextflow's own delete() hides a failure, which would leave an old table beside the new ones.
    earlier.toSet().each { name -> java.nio.file.Files.delete(folder.resolve(name)) }
    names.each { name -> scratch.resolve(name).moveTo(folder.resolve(name)) }
    writeManifest(written, scratch)
}

def manifest(folder) {
    return folder.resolve('.scverdict-outputs.json')
}

def recorded(folder) {
    try {
        return readJson(manifest(folder)).collect { name, digest -> [name.toString(), digest] }
    }
    catch (Exception _missing_or_damaged) {
        return []
    }
}

def writeManifest(entries, scratch) {
    manifest(scratch).text = toJson(entries)
    manifest(scratch).moveTo(manifest(scratch.parent))
}

// The files that an earlier run wrote here, and that nobody has changed since.
def ownFiles(folder) {
    def unchanged = recorded(folder).findAll { name, digest ->
        def path = folder.resolve(name)
        path.isFile() && realPath(path).startsWith(realPath(folder)) && sha256(path) == digest
    }
    return unchanged.collect { entry -> entry[0] }
}

def sha256(path) {
    def digest = java.security.MessageDigest.getInstance('SHA-256')
    path.eachByte(1 << 20) { buffer, length -> digest.update(buffer, 0, length) }
    return digest.digest().encodeHex().toString()
}
