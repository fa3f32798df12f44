# SPDX-License-Identifier: GPL-2.0
#
# Documentation/ci.rst is the manual. GitHub pastes an expression into the text of a script,
# so each reaches ours through "env".

name: refnic
description: Add a software RDMA link to the runner, or run a script or a hunt in a guest

inputs:
  link:
    description: Add a link of this type to the runner (refnic_roce, refnic_iwarp, rxe or siw)
  name:
    description: The link's name, by default the first free rdmaN
  netdev:
    description: The link's netdev, with an IPv4 address, by default a new dummy
  card:
    description: The card that the link models (mlx5, e810, x722, cxgb4 or erdma)
  run:
    description: Run the script at this path in a guest
  subject:
    description: Hunt in a guest, with the script at this path or a subject of refnic's
  kernel:
    description: The guest's kernel (debug, bench or stock), by default debug
  ksrc:
    description: A folder of Linux source, from which the guest's kernel is built
  config:
    description: A file of further options for the guest's kernel
  module:
    description: The folder of a module to build for the guest
  packages:
    description: Further Debian packages for the guest
  apt-sources:
    description: A sources.list with a mirror of Debian 12 and its security updates
  share:
    description: A folder that the guest can read and write at /share
  drop-in:
    description: Whether the guest's rdma_rxe and siw are refnic's (true or false)
  minutes:
    description: The time for the hunt, by default 10
  jobs:
    description: How many guests hunt at once, by default 2
  seed:
    description: Decides between trials that are equally new, by default 1
  known:
    description: A file with the signatures of findings that are not to fail the hunt
  results:
    description: The hunt's folder, by default one that is kept between runs
  trial:
    description: Run only this trial of the hunt

outputs:
  name:
    description: The link's name, which is that of its RDMA device
    value: ${{ steps.link.outputs.name }}
  netdev:
    description: The link's netdev
    value: ${{ steps.link.outputs.netdev }}
  address:
    description: That netdev's IPv4 address
    value: ${{ steps.link.outputs.address }}
  gid-index:
    description: The index of that address's GID, or 0 on iWARP
    value: ${{ steps.link.outputs.gid-index }}
  results:
    description: The folder with the hunt's findings and junit.xml
    value: ${{ steps.plan.outputs.results }}

runs:
  using: composite
  steps:
    - name: Check the inputs and the runner
      id: plan
      shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/action/plan"'
      env:
        INPUT_LINK: ${{ inputs.link }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_NETDEV: ${{ inputs.netdev }}
        INPUT_CARD: ${{ inputs.card }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_SUBJECT: ${{ inputs.subject }}
        INPUT_KERNEL: ${{ inputs.kernel }}
        INPUT_KSRC: ${{ inputs.ksrc }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_MODULE: ${{ inputs.module }}
        INPUT_PACKAGES: ${{ inputs.packages }}
        INPUT_APT_SOURCES: ${{ inputs.apt-sources }}
        INPUT_SHARE: ${{ inputs.share }}
        INPUT_DROP_IN: ${{ inputs.drop-in }}
        INPUT_MINUTES: ${{ inputs.minutes }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_SEED: ${{ inputs.seed }}
        INPUT_KNOWN: ${{ inputs.known }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_TRIAL: ${{ inputs.trial }}

    - name: Restore the cache
      id: restore
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.plan.outputs.cache }}
        key: ${{ steps.plan.outputs.cache-prefix }}
        restore-keys: ${{ steps.plan.outputs.cache-prefix }}

    - name: Restore the hunt
      if: ${{ steps.plan.outputs.hunt-prefix != '' }}
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.plan.outputs.results }}
        key: ${{ steps.plan.outputs.hunt-prefix }}
        restore-keys: ${{ steps.plan.outputs.hunt-prefix }}

    - name: Add the link
      id: link
      if: ${{ steps.plan.outputs.use == 'link' }}
      shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/action/link"'
      env:
        PLAN_FILE: ${{ steps.plan.outputs.file }}

    - name: Run the guest
      if: ${{ steps.plan.outputs.use != 'link' }}
      shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/action/guest"'
      env:
        PLAN_FILE: ${{ steps.plan.outputs.file }}

    # actions/cache by itself saves nothing after a failure, and a hunt is meant to fail.
    - name: Choose what to save
      id: keys
      if: ${{ !cancelled() && steps.plan.outputs.file != '' }}
      shell: bash
      run: '"$GITHUB_ACTION_PATH/tools/action/keys"'
      env:
        PLAN_FILE: ${{ steps.plan.outputs.file }}
        RESTORED_KEY: ${{ steps.restore.outputs.cache-matched-key }}

    - name: Save the cache
      if: ${{ !cancelled() && steps.keys.outputs.cache != '' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.plan.outputs.cache }}
        key: ${{ steps.keys.outputs.cache }}

    - name: Save the hunt
      if: ${{ !cancelled() && steps.keys.outputs.hunt != '' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.plan.outputs.results }}
        key: ${{ steps.keys.outputs.hunt }}
