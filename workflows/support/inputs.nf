// Users' files, staged so that a task needs no access to where they are kept, and so that their content is
// part of its cache key. The other side is src/scverdict/pipeline/staging.py.

def studyFiles(run) {
    // A benchmark's --data may be a folder of downloads, with tables of any name.
    def input = namedFiles(run.input ? [run.input] : []).collect { source -> source + [whole: true] }
    return input + namedFiles(run.study_files) + run.listed.collect { name -> countsFile(run, name, true) }
}

def countsFile(run, name, listed) {
    return [given: name, listed: listed, path: locate(name, listed ? locate(run.input, null) : null)]
}

def namedFiles(names) {
    return names.collect { name -> [given: name, listed: false, path: locate(name, null)] }
}

// Any small file could be a sample sheet, which has to be read before the files that it lists can be staged.
def possibleSheet(input) {
    def path = input ? file("${input}", glob: false) : null
    return path?.isFile() && path.size() < 20000000 ? namedFiles(["${input}".toString()]) : []
}

def locate(name, sheet) {
    def relative = !(name =~ /^(\/|~\/|\w+:\/)/)
    def path = sheet && relative ? sheet.resolveSibling(name) : file(name, glob: false)
    if (!path.exists()) {
        error("${name}: There is no such file or folder.")
    }
    return path.isDirectory() ? realPath(path) : path
}

// Object stores have no links, and refuse to be asked.
def realPath(path) {
    return path.scheme == 'file' ? path.toRealPath() : path.normalize()
}

// files: what to stage. sources: how to put each of the user's files or folders together from them.
// formats has Python's patterns for the names of files that belong together.
def layOut(sources, formats) {
    def members = sources.collect { source -> membersOf(source.path, source.whole, formats) }
    def files = members.collectMany { by_name -> by_name.values().toList() }.toSet().toSorted { path -> path.toUriString() }
    def staged = files.indexed(1).collectEntries { number, path -> [path, [number: number] + describe(path)] }
    return [
        files: files,
        bytes: staged.values().sum(0) { about -> about.bytes },
        sources: [sources, members].transpose().collect { source, by_name ->
            def links = by_name.collectEntries { name, path -> [name, staged[path]] }
            [given: source.given, listed: source.listed, name: source.path.name, links: links]
        },
    ]
}

// A Matrix Market file comes with its lists of genes and cells, and without whatever else is beside it.
def membersOf(path, whole, formats) {
    if (path.isDirectory() && !formats.store.any { name -> path.resolve(name).exists() }) {
        def inside = filesUnder(path, 1).findAll { member -> whole || member.name ==~ formats.matrix || member.name ==~ formats.lists }
        return inside.collectEntries { member -> ["${path.name}/${member.name}".toString(), realPath(member)] }
    }
    def beside = formats && path.name ==~ formats.matrix ? filesUnder(path.parent, 1).findAll { member -> member.name ==~ formats.lists } : []
    return ([path] + beside).collectEntries { member -> [member.name, realPath(member)] }
}

def filesUnder(folder, depth) {
    def paths = java.nio.file.Files.walk(folder, depth, java.nio.file.FileVisitOption.FOLLOW_LINKS).toList()
    return paths.findAll { path -> path.isFile() }.toSorted { path -> path.toString() }
}

// Nextflow's own key sees neither an edit inside a folder nor two files that swap their contents.
def describe(path) {
    if (path.toString() =~ /[\x24*?\[{\p{Cntrl}]/) {
        error("${path}: Nextflow cannot stage a path with any of \$ * ? [ { in it. Rename it, or use the scverdict command.")
    }
    def files = path.isDirectory() ? filesUnder(path, Integer.MAX_VALUE) : [path]
    def stamps = files.collect { member -> [member.toString() - path.toString(), member.size(), contentStamp(member)] }
    return [bytes: files.sum(0) { member -> member.size() }, stamp: stamps.toString().sha256()]
}

// An object in a remote store cannot change without its time, and is slow to read.
def contentStamp(path) {
    if (path.scheme != 'file') {
        return path.lastModified()
    }
    def checksum = new java.util.zip.CRC32C()
    path.eachByte(1 << 20) { buffer, length -> checksum.update(buffer, 0, length) }
    return checksum.getValue()
}
