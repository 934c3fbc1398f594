// What every task is given, and what it hands back. The other side is src/scverdict/pipeline/task.py.

// A job travels as one line of JSON in a quoted here-document, so no label is ever read by the shell.
// A map would not do for the cache either: Nextflow hashes its values without their keys.
def toJson(value) {
    return groovyJson('JsonOutput').toJson(value)
}

def readJson(path) {
    return groovyJson('JsonSlurperClassic').getConstructor().newInstance().parseText(path.getText('UTF-8'))
}

// By name, because the strict parser on its own, outside Nextflow, lacks this library.
def groovyJson(name) {
    return Class.forName("groovy.json.${name}")
}

// These options stay out of the cache key.
def allocation(task) {
    // task.maxRetries would settle the error strategy before there is an error.
    def last = task.attempt > task.get('maxRetries') ? ' --last-attempt' : ''
    return "--threads ${task.cpus} --memory ${task.memory.toBytes()}${last}"
}

// Shows what a task has to say, and ends the run if it refused its input.
def accept(receipt_file) {
    def receipt = readJson(receipt_file)
    if (receipt.refusal || receipt.failed) {
        forget(receipt_file)
    }
    if (receipt.refusal) {
        error(receipt.refusal)
    }
    if (receipt.say) {
        log.info(receipt.say)
    }
    return receipt
}

// [meta, receipt, folder] -> [meta, folder]
def accepted(item) {
    accept(item[1])
    return [item[0], item[2]]
}

// A task that lacks one of its outputs runs again on -resume.
def forget(receipt_file) {
    receipt_file.delete()
}

// The folders of [meta, folder] items, in an order that does not depend on which task finished first.
def inOrder(items) {
    return items.toSorted { item -> item[0].id }.collect { item -> item[1] }
}
