// Package watch says which entries of some folders have changed, where the system can be relied on to tell.
package watch
