include { groovyJson } from './tasks'

// The parameters for Python to check. Nextflow turns 01 into 1 and keeps only the last of a repeated
// parameter, so those on the command line are passed on as they were typed.
def givenParameters(parameters, stray_words) {
    def words = commandLineWords()
    def typed = words.indexed().findAll { _index, word -> word ==~ /(?s)--\w.*/ }.collect { index, word ->
        def name_and_value = word.substring(2).split('=', 2).toList()
        name_and_value.size() == 2 ? name_and_value : [name_and_value[0], valueOrNull(words[index + 1])]
    }
    return [typed: typed, stray: stray_words, parameters: parameters.findAll { _name, value -> value != null }]
}

// Nextflow puts a word in single quotes, or else a backslash before each of its special characters.
def commandLineWords() {
    return (workflow.commandLine =~ /(?s)'([^']*+)'|(?:\\.|[^ ])++/).collect { word, quoted ->
        quoted ?: word.replaceAll(/(?s)\\(.)/, '$1')
    }
}

// The rule by which Nextflow tells a value from the next option.
def valueOrNull(word) {
    return word && (word.size() == 1 || !word.startsWith('-') || word.isNumber() || word.contains(' ')) ? word : null
}

// These limit the first task too, so it cannot be left to check them. Nextflow takes 64 as bytes or milliseconds.
def checkLimits(parameters) {
    checkLimit('max_memory', parameters.max_memory, '64.GB') { text -> MemoryUnit.of(text) }
    checkLimit('max_time', parameters.max_time, '24.h') { text -> Duration.of(text) }
    // Nextflow mounts the folder two levels above the command, over whatever the image has there.
    def mounted = "${parameters.aws_cli}".replaceAll(/\/+[^\/]+\/+[^\/]+\/*\z/, '')
    if (parameters.aws_cli && mounted ==~ /(\/(usr(\/(bin|lib.*))?|opt(\/scverdict.*)?|bin|lib|lib64|etc))?/) {
        error("--aws_cli ${parameters.aws_cli} would mount the host's '${mounted ?: '/'}' over the image's, and hide its Python. Install the AWS client in a folder of its own, such as /opt/aws-cli/bin/aws.")
    }
}

def checkLimit(name, value, example, parse) {
    def problem = "--${name} takes an amount with its unit, such as ${example}, not '${value}'."
    if (value == null) {
        return null
    }
    if (value.toString().isNumber()) {
        error(problem)
    }
    try {
        return parse.call(value.toString())
    }
    catch (IllegalArgumentException _invalid) {
        error(problem)
    }
}

def usage() {
    // Unlike readJson's, this parser keeps the order of the file.
    def parser = groovyJson('JsonSlurper').getConstructor().newInstance()
    def schema = parser.parseText(projectDir.resolve('nextflow_schema.json').text)
    def groups = schema['$defs'].values().collect { group ->
        def lines = group['properties'].collect { name, about ->
            "  --${name.padRight(22)}${about.description}" + (about['default'] ? " [${about['default']}]" : '')
        }
        ([group.title] + lines).join('\n')
    }
    return ([schema.description] + groups).join('\n\n')
}
