"""Where Houston and WebKB are published, and how to get what cannot be downloaded."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Download:
    url: str
    checksums: dict[str, dict[str, str]]  # by algorithm and file
    by_hand: str
    card: dict[str, Any]
    megabytes: float = 3


_GEOM_GCN_MD5 = {
    "new_data/cornell/out1_graph_edges.txt": "afc22965a50b7a2a5f79dc93ebd9fca6",
    "new_data/cornell/out1_node_feature_label.txt": "8237d0297ba89faa2e3a2b0b09515f04",
    "new_data/texas/out1_graph_edges.txt": "e72e1ef49f590168fee86dafb8999585",
    "new_data/texas/out1_node_feature_label.txt": "e07ca9591cee5c062619bf6decdd0008",
    "new_data/wisconsin/out1_graph_edges.txt": "faa25f0ad96eba53547a4053fd7a4e62",
    "new_data/wisconsin/out1_node_feature_label.txt": "acf18190e5874b0654c09ffa869f4464",
    "splits/cornell_split_0.6_0.2_0.npz": "8ecf4e82d719303deecb108917c91db7",
    "splits/cornell_split_0.6_0.2_1.npz": "0d536bda49c07bce39d7ca7e0650604c",
    "splits/cornell_split_0.6_0.2_2.npz": "a7f32946d2dafedf809aa0f84aecbc86",
    "splits/cornell_split_0.6_0.2_3.npz": "e30623402ddf4e4766d80fc38b5b183c",
    "splits/cornell_split_0.6_0.2_4.npz": "87f47d7e79005dbfe6c7dc94ac6276b2",
    "splits/cornell_split_0.6_0.2_5.npz": "776a6a7625e6f799cc18d9f20957daa5",
    "splits/cornell_split_0.6_0.2_6.npz": "eeed9eb30ef75819c21cf293d1b4d453",
    "splits/cornell_split_0.6_0.2_7.npz": "754b19a5ff59011fca6a433e606ce8bc",
    "splits/cornell_split_0.6_0.2_8.npz": "94765cab40dd2fa3cce7e54f963d2de7",
    "splits/cornell_split_0.6_0.2_9.npz": "f3948827b6bfb532573544a46385d6a4",
    "splits/texas_split_0.6_0.2_0.npz": "fe22b1eb910cccee6a7d00c24b7c68fc",
    "splits/texas_split_0.6_0.2_1.npz": "d75a582b4dc17fddeca381ebf0c91bff",
    "splits/texas_split_0.6_0.2_2.npz": "6b68da3d75db0834b3f6edb5b2462f94",
    "splits/texas_split_0.6_0.2_3.npz": "d429b66adddfcb3c0fd36612d9935bd3",
    "splits/texas_split_0.6_0.2_4.npz": "bd54f86ae1214b03f500ed32f2077385",
    "splits/texas_split_0.6_0.2_5.npz": "374255158dca3698db4dc1bd130c4873",
    "splits/texas_split_0.6_0.2_6.npz": "e7942d0342cd3524de92c594502f8183",
    "splits/texas_split_0.6_0.2_7.npz": "36ec2ed2c9e7764b2e47f0786423c034",
    "splits/texas_split_0.6_0.2_8.npz": "5c10f38dcf5e6d85352dd087209b14a0",
    "splits/texas_split_0.6_0.2_9.npz": "924c6df3e36d7fe0ed71062c623568bd",
    "splits/wisconsin_split_0.6_0.2_0.npz": "9f6cdf2a5767323f454db600bc2bb633",
    "splits/wisconsin_split_0.6_0.2_1.npz": "8367d2f7cd964ea19a2d073782323c23",
    "splits/wisconsin_split_0.6_0.2_2.npz": "f107509f05fdde777566042bc7c9307d",
    "splits/wisconsin_split_0.6_0.2_3.npz": "bebf38313681d992163c42318856e002",
    "splits/wisconsin_split_0.6_0.2_4.npz": "ee5c4192122ef85fa31d549c2888b84a",
    "splits/wisconsin_split_0.6_0.2_5.npz": "15a46064e44d69c1709f990343340f75",
    "splits/wisconsin_split_0.6_0.2_6.npz": "1c63d47d3198fcf9b867e62de11ea3c1",
    "splits/wisconsin_split_0.6_0.2_7.npz": "471df7089a28ca33cc012cf884f15651",
    "splits/wisconsin_split_0.6_0.2_8.npz": "29ef5be5f7143efa1b6937ce308dac1f",
    "splits/wisconsin_split_0.6_0.2_9.npz": "a951d416abe4bfdaf4c965d9f47c300c",
}

DOWNLOADS = {
    "webkb": Download(
        "https://linqs-data.soe.ucsc.edu/public/lbc/",
        {
            "sha256": {
                "WebKB.tgz": "62630a2427e5aeffc1158ad4e6ee275a0dacdcff9ef8b4506aef9c4805e75ab4"
            }
        },
        "your copy of WebKB.tgz",
        {"shapes": {"all": [877, 1703]}, "content": "4f605e24a05657c4"},
    ),
    # At this commit Cornell has its own pages. Earlier ones gave it those of Texas.
    "webkb_geom_gcn": Download(
        "https://raw.githubusercontent.com/bingzhewei/geom-gcn/"
        "1124af17444d7fd09686504ec46caa3f39f4f632/",
        {"md5": _GEOM_GCN_MD5},
        "a folder with that repository's new_data/ and splits/",
        {
            "shapes": {"cornell": [183, 1703], "texas": [183, 1703], "wisconsin": [251, 1703]},
            "content": "ca0fc1fa5871c695",
        },
    ),
}

HOUSTON: dict[str, Any] = {
    "file": "classif_unmixing_data_houston.pickle",
    "git_blob": "4b1658825c8aa843dbaa74076387744edb8c15ce",
    "materials": ["vegetation", "red metallic roofs", "concrete", "asphalt"],
}
DOWNLOADS["houston"] = Download(
    "https://raw.githubusercontent.com/raphael-baena/FIERCE-repo/"
    "b238e219efd5f61a4c4c2bf602ee529312b7000e/hyperspectral/",
    {"git_blob": {HOUSTON["file"]: HOUSTON["git_blob"]}},
    f"your copy of {HOUSTON['file']}",
    {"pixels": 13_440, "bands": 144},
    megabytes=100,
)

_IMAGENET = (
    "{title} is part of ImageNet, whose terms need you to download it yourself. Get "
    "ILSVRC2012_img_train.tar from https://image-net.org and unpack it and the archives in it into "
    "train/<WordNet id>/, or unpack {prepared} from "
    "https://github.com/renmengye/few-shot-ssl-public. Then add `source: <that folder>` to the "
    "dataset."
)
BY_HAND = {
    "imdb_wiki": (
        "IMDB-WIKI shows identifiable people and is for academic research only, so it is never "
        "downloaded for you. Get imdb_crop.tar from "
        "https://data.vision.ee.ethz.ch/cvl/rrothe/imdb-wiki/ and add "
        "`source: <that file, or its unpacked folder>` to the dataset."
    ),
    "mini_imagenet": _IMAGENET.format(title="miniImageNet", prepared="mini-imagenet.tar.gz"),
    "tiered_imagenet": _IMAGENET.format(title="tieredImageNet", prepared="tiered-imagenet.tar"),
}
