import java.io.File;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import nextflow.config.control.ConfigParser;
import nextflow.script.control.ScriptParser;
import org.codehaus.groovy.control.SourceUnit;
import org.codehaus.groovy.control.messages.SyntaxErrorMessage;

/** Fails if the parser of current Nextflow releases has an error or a warning for any of the given files. */
class Lint {
    public static void main(String[] names) {
        var scripts = new ScriptParser();
        var configs = new ConfigParser();
        List<SourceUnit> sources = Arrays.stream(names)
                .map(name -> name.endsWith(".config") ? configs.parse(new File(name)) : scripts.parse(new File(name)))
                .toList();
        scripts.analyze();
        configs.analyze();

        List<String> findings = sources.stream()
                .flatMap(source -> findings(source).map(text -> source.getName() + ": " + text))
                .toList();
        findings.forEach(System.err::println);
        System.out.printf("%d files, %d findings%n", sources.size(), findings.size());
        if (!findings.isEmpty()) System.exit(1);
    }

    static Stream<String> findings(SourceUnit source) {
        var collector = source.getErrorCollector();
        var errors = Stream.ofNullable(collector.getErrors()).flatMap(List::stream)
                .map(error -> error instanceof SyntaxErrorMessage syntax ? syntax.getCause().getMessage() : "" + error);
        var warnings = Stream.ofNullable(collector.getWarnings()).flatMap(List::stream)
                .map(warning -> warning.getMessage() + " @ line " + warning.getContext().getStartLine());
        return Stream.concat(errors, warnings);
    }
}
