package policy

import "fmt"

// Instructions tells the model what the mode allows.
func (p Policy) Instructions() string {
	const describe = " If the task needs a change, describe it, and say that running iflow with --approval-mode auto_edit or --yolo lets you make it."
	switch {
	case p.Mode == Yolo:
		return "Edits and commands are approved in advance."
	case p.Mode == Plan && p.Interactive:
		return fmt.Sprintf("This is plan mode: edits and shell commands will be denied. Study the project with the reading tools. "+
			"Then use write_file to put a plan in a .md file in %q, naming the files to change and how to verify the result, and call %s.", p.Plans, ExitPlanTool)
	case p.Mode == Plan:
		return "This is plan mode: edits and shell commands will be denied. " +
			"Study the project with the reading tools, and answer with a plan that names the files to change and how to verify the result."
	case p.Interactive && p.Mode == AutoEdit:
		return "Edits are approved in advance. The user is asked about commands."
	case p.Interactive:
		return "The user is asked about edits and commands."
	case p.confined():
		return "The workspace is read-only. Shell commands run without approval but cannot write to it, and edits will be denied." + describe
	case p.Mode == AutoEdit:
		return "Edits are approved in advance, but shell commands will be denied" + p.exceptions() +
			" Name the commands that would verify your work, and say that running iflow with --yolo lets you run them."
	}
	return "Only the reading tools are approved: edits and shell commands will be denied" + p.exceptions() + describe
}

// exceptions ends a sentence with what the rules allow all the same.
func (p Policy) exceptions() string {
	const limit = 4 << 10
	var allowed string
	if p.AutoAccept {
		allowed = "; commands that only read"
	}
	for _, r := range p.rules {
		if r.Outcome == Allow && r.inForce(p) && len(allowed) < limit {
			allowed += "; " + r.String()
		}
	}
	if allowed == "" {
		return "."
	}
	return ", except for these:" + allowed[1:] + "."
}
