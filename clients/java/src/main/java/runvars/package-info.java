/** Per-execution variables for workflow workers. Start at {@link runvars.Client}. */
package runvars;
