name: Stile
description: Checks manifests, Helm charts and kustomizations against admission policies, and annotates the pull request.

inputs:
  paths:
    description: The files, folders, charts and kustomizations to check, one on each line.
    default: .
  config:
    description: The files or folders of policies, one on each line. Without any, the Pod Security Standards apply.
  baseline:
    description: A file from `stile check --write-baseline`, whose violations do not fail the step.
  args:
    description: More options of `stile check`, one argument on each line, such as `--fail-on=warn`.
  sarif-file:
    description: A file to write a SARIF report to as well.
  working-directory:
    description: The folder that the other inputs are relative to.
    default: .
  stile:
    description: The Stile binary to run. Without one, the action builds its own revision and caches that.

outputs:
  exit-code:
    description: 0 if everything is allowed, 1 if something is denied, and 2 if something could not be checked.
    value: ${{ steps.check.outputs.exit-code }}

# Inputs reach the script only through the environment, so that no shell reads them as code.
runs:
  using: composite
  steps:
    - id: source
      if: inputs.stile == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/github-action.sh" identify'
    - id: cache
      if: inputs.stile == ''
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.source.outputs.key }}
        path: ${{ steps.source.outputs.binary }}
    - if: inputs.stile == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/github-action.sh" build'
    # Saved before the check, since a job that fails saves nothing at its end.
    - if: inputs.stile == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.source.outputs.key }}
        path: ${{ steps.source.outputs.binary }}
    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: '"$GITHUB_ACTION_PATH/scripts/github-action.sh" check'
      env:
        INPUT_STILE: ${{ inputs.stile }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
