package main

import (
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

// orSessions serves --list-sessions and --delete-session in place of a command's work.
func (a *app) orSessions(work func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if !a.sessions.list && a.sessions.remove == "" {
			return work(cmd, args)
		}
		cfg, err := a.load(cmd)
		if err != nil {
			return err
		}
		saved := cfg.Project.Conversations()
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
