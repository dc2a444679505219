# Copy this to .github/workflows/onnx-matrix.yml in a project that has a matrix.yaml.
# `plan` lists the cells, each runs in a job of its own, and `collect` judges them together.
# Name the systems in matrix.yaml, as in `platforms: [linux/arm64, macos/arm64, windows]`: each cell gets a
# runner of its system, and one that names none gets Linux.
# `qualify` says whether the cases allow a move to another release.
name: onnx-matrix

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  # Replace OWNER with the repository's owner and REVISION with a tag or a commit.
  ONNX_MATRIX_SOURCE: git+https://github.com/OWNER/onnx-matrix@REVISION
  # The release that you ship, and the one that you mean to move to.
  SHIPPED: ort@1.18.1
  CANDIDATE: ort@latest
  ONNX_MATRIX_CACHE: ~/.cache/onnx-matrix

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      cells: ${{ steps.plan.outputs.cells }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$ONNX_MATRIX_SOURCE"
      - name: List the cells
        id: plan
        env:
          # The label of a Linux runner with an NVIDIA GPU. Without one, cuda cells are reported as not run.
          GPU_RUNNER: ${{ vars.GPU_RUNNER }}
        # GitHub runs at most 256 jobs from one list.
        run: |
          cells=$(onnx-matrix plan matrix.yaml --json | jq -c --arg gpu "$GPU_RUNNER" '[.cells[] | {
            cell,
            key: (.cell | gsub("[^A-Za-z0-9.]"; "-")),
            runner: (
              if .os == "macos" then (if .arch == "arm64" then "macos-15" else "macos-15-intel" end)
              elif .os == "windows" then (if .arch == "arm64" then "windows-11-arm" else "windows-2025" end)
              elif .cuda and $gpu != "" then $gpu
              elif .arch == "arm64" then "ubuntu-24.04-arm"
              else "ubuntu-24.04" end
            )
          }]')
          echo "cells=$cells" >> "$GITHUB_OUTPUT"

  cell:
    name: ${{ matrix.cell }}
    needs: plan
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.cells) }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$ONNX_MATRIX_SOURCE"
      # Outcomes are left out, so that every job really runs its cell.
      - uses: actions/cache@v4
        with:
          path: |
            ${{ env.ONNX_MATRIX_CACHE }}/environments
            ${{ env.ONNX_MATRIX_CACHE }}/tools
          key: onnx-matrix-${{ runner.os }}-${{ runner.arch }}-${{ matrix.key }}-${{ hashFiles('matrix.yaml') }}
          restore-keys: onnx-matrix-${{ runner.os }}-${{ runner.arch }}-${{ matrix.key }}-
      - name: Run the cell
        env:
          CELL: ${{ matrix.cell }}
        # A finding (1) or an unchecked case (3) is for `collect` to report. A failed job would save no cache.
        run: |
          code=0
          onnx-matrix run matrix.yaml --cell "$CELL" || code=$?
          case $code in 0 | 1 | 3) ;; *) exit "$code" ;; esac
      - uses: actions/upload-artifact@v4
        with:
          name: results-${{ strategy.job-index }}
          path: results
          overwrite: true
          retention-days: 7

  # Make this the required check: it also fails when a cell's job left no results.
  collect:
    needs: cell
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$ONNX_MATRIX_SOURCE"
      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          path: results
      - name: Judge the cells together
        run: onnx-matrix collect results --html report.html --junit junit.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            report.html
            junit.xml
          overwrite: true

  # The gate for an upgrade. It passes only on a go, and under --strict whatever was not compared blocks.
  # It runs on one Linux machine: windows cells under Wine, and macos cells not at all.
  qualify:
    runs-on: ${{ vars.GPU_RUNNER || 'ubuntu-24.04' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$ONNX_MATRIX_SOURCE"
      - uses: actions/cache@v4
        with:
          path: |
            ${{ env.ONNX_MATRIX_CACHE }}/environments
            ${{ env.ONNX_MATRIX_CACHE }}/tools
          key: onnx-matrix-qualify-${{ hashFiles('matrix.yaml', '.github/workflows/onnx-matrix.yml') }}
          restore-keys: onnx-matrix-qualify-
      - name: Decide on the move
        run: onnx-matrix qualify matrix.yaml --from "$SHIPPED" --to "$CANDIDATE" --strict --html qualification.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: qualification
          path: qualification.html
          overwrite: true
