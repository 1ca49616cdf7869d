"""Samples from the reference networks in data/graphs, each with its true graph."""

import json
import re

import networkx as nx
import numpy as np
import pandas as pd


def sachs(folder, file):
    table = pd.read_csv(folder / file)
    return table, _truth(folder / "sachs_edges_17.csv", table)


def ecoli70(folder, rows, seed):
    network = json.loads((folder / "ecoli70.json").read_text())
    random = np.random.default_rng(seed)
    columns = {}
    for node in nx.topological_sort(nx.DiGraph(map(tuple, network["arcs"]))):
        law = network["cpds"][node]
        mean = sum(law["coefficients"][parent][0] * columns[parent] for parent in law["parents"])
        columns[node] = mean + random.normal(0, law["variance"][0] ** 0.5, rows)
    table = pd.DataFrame(columns)[network["nodes"]]
    return table, _truth(folder / "ecoli70_edges.csv", table)


def alarm(folder, rows, seed):
    return discrete(folder, "alarm", rows, seed)


def discrete(folder, network, rows, seed):
    text, random = (folder / f"{network}.bif").read_text(), np.random.default_rng(seed)
    levels = {
        name: found.split(", ") for name, found in re.findall(r"variable (\w+) \{[^{]*\{ (.*?) \}", text)
    }
    laws = {}
    for name, parents, body in re.findall(r"probability \( (\w+) (?:\| (.*?) )?\) \{(.*?)\}", text, re.S):
        lines = re.findall(r"(?:\((.*?)\)|table) (.*?);", body)
        chances = {tuple(re.findall(r"\w+", given)): np.array(row.split(", "), float) for given, row in lines}
        laws[name] = re.findall(r"\w+", parents), chances
    columns = {}
    for name in nx.topological_sort(
        nx.DiGraph([(p, name) for name, (parents, _) in laws.items() for p in parents])
    ):
        parents, chances = laws[name]
        cumulative = np.cumsum(
            [chances[tuple(columns[p][row] for p in parents)] for row in range(rows)], axis=1
        )
        columns[name] = np.array(levels[name])[(random.random((rows, 1)) > cumulative[:, :-1]).sum(1)]
    table = pd.DataFrame(columns)[list(levels)]
    return table, _truth(folder / f"{network}_edges.csv", table)


def _truth(path, table):
    edges = nx.DiGraph(pd.read_csv(path).itertuples(index=False))
    return nx.to_numpy_array(edges, nodelist=list(table.columns))
