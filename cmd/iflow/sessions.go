package main

import (
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"iflow/internal/host/task"
)

// sessionFlags choose among the saved conversations.
type sessionFlags struct {
	resume, remove string
	latest, list   bool
}

func (f *sessionFlags) addFlags(root *cobra.Command) {
	flags := root.Flags()
	flags.BoolVarP(&f.latest, "continue", "c", false, "Go on with the last conversation in this folder.")
	flags.StringVarP(&f.resume, "resume", "r", "", "Go on with a conversation: latest, a number in the list, or an ID.")
	flags.Lookup("resume").NoOptDefVal = "latest"
	flags.BoolVar(&f.list, "list-sessions", false, "List the saved conversations of this folder, and exit.")
	flags.StringVar(&f.remove, "delete-session", "", "Delete a saved conversation by number or ID, and exit.")
	root.MarkFlagsMutuallyExclusive("continue", "resume", "list-sessions", "delete-session")
}

// resumed returns the name of the conversation to go on with, if any.
func (f *sessionFlags) resumed() string {
	if f.latest {
		return "latest"
	}
	return f.resume
}

var sessionName = regexp.MustCompile(`^(latest|\d+|[0-9a-f]{8}[0-9a-f-]*)$`)

// joinResumeFlag turns "-r NAME" into "--resume=NAME", unless the word is a prompt.
func joinResumeFlag(args []string) []string {
	i := slices.IndexFunc(args, func(arg string) bool { return arg == "-r" || arg == "--resume" })
	if i < 0 || i+1 == len(args) || slices.Contains(args[:i], "--") || slices.Contains(args[:i], "sandbox") {
		return args
	}
	if next := args[i+1]; sessionName.MatchString(next) || next != "" && next[0] != '-' && slices.Contains(args, "-p") {
		return slices.Concat(args[:i], []string{"--resume=" + next}, args[i+2:])
	}
	return args
}

// orSessions serves --list-sessions and --delete-session in place of a command's work.
func (a *app) orSessions(work func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if !a.sessions.list && a.sessions.remove == "" {
			return work(cmd, args)
		}
		cfg, err := a.load(cmd, a.warn)
		if err != nil {
			return err
		}
		saved := task.Conversations(cfg)
		if !a.sessions.list {
			info, err := saved.Find(a.sessions.remove)
			if err == nil {
				err = saved.Delete(info.ID)
			}
			return err
		}
		list, err := saved.List()
		if len(list) == 0 && err == nil {
			a.say("No conversations are saved for this folder.")
		}
		for i, info := range list {
			if info.Problem != nil {
				a.warn(info.Problem.Error())
			}
			a.say("%d. %s (%s) [%s]", i+1, info.Title, task.Ago(info.Updated), info.ID)
		}
		return err
	}
}
