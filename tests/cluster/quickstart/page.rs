//! Reads the commands from docs/quickstart.md, and counts them.

const PAGE: &str = include_str!("../../../docs/quickstart.md");

/// Returns the commands of the page's `sh` blocks, in order.
pub fn commands() -> Vec<String> {
    commands_in(PAGE)
}

/// A command is one line, with the lines that a backslash or a here-document adds to it.
fn commands_in(page: &str) -> Vec<String> {
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").expect("a block ends").0);
    let mut commands = Vec::new();
    for block in blocks {
        let mut command = String::new();
        for line in block.lines() {
            command.push_str(line);
            command.push('\n');
            let is_in_a_document = command.contains("<<'EOF'") && line != "EOF";
            if !is_in_a_document && !line.ends_with('\\') {
                commands.push(std::mem::take(&mut command));
            }
        }
        assert_eq!(command, "", "the last command of a block does not end");
    }
    commands
}

/// Each program counts, so `a && b` is two commands. A here-document's text is no command.
fn count(command: &str) -> usize {
    let shell_text = command.split("<<'EOF'").next().unwrap();
    shell_text.replace("$(", ";").split(['&', '|', ';']).filter(|part| !part.trim().is_empty()).count()
}

#[test]
fn joined_commands_count_singly_and_a_written_file_counts_once() {
    let page = "```sh\ncat > f <<'EOF'\na: b; c\nEOF\na \\\n  b && c | d\ne $(f)\n```\n```text\ng\n```\n";
    assert_eq!(commands_in(page).iter().map(|command| count(command)).collect::<Vec<_>>(), [1, 3, 2]);
}

#[test]
fn the_page_has_at_most_ten_commands_besides_one_fence_add_for_each_node() {
    let (adds, others): (Vec<_>, Vec<_>) =
        commands().into_iter().partition(|command| command.starts_with("outlive fence add "));
    let added: Vec<_> = adds.iter().map(|add| (add.split(' ').nth(3).unwrap(), count(add))).collect();
    assert_eq!(added, super::NODES.map(|node| (node, 1)));
    assert!(others.iter().map(|command| count(command)).sum::<usize>() <= 10, "{others:#?}");
    let [.., doctor, drill] = others.as_slice() else { panic!("too few commands: {others:#?}") };
    assert_eq!(doctor, "outlive doctor\n");
    assert!(drill.starts_with("outlive drill "), "{drill}");
}
