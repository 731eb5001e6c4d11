"""The built-in datasets as their authors publish them. Checksums are mostly torchvision's."""

from collections.abc import Sequence
from dataclasses import dataclass

from beyondtask.data.declared.class_split import published_classes


@dataclass(frozen=True)
class Official:
    title: str
    format: str
    channels: int
    size: int
    classes: tuple[str, ...]
    train: tuple[int, ...]  # images per class
    test: tuple[int, ...]
    url: str
    md5: dict[str, str]
    totals: tuple[int, int] | None = None  # where `train` and `test` are only upper bounds

    def is_whole(self, train: Sequence[int], test: Sequence[int]) -> bool:
        if self.totals:
            return (len(train), sum(train), sum(test)) == (len(self.classes), *self.totals)
        return (tuple(train), tuple(test)) == (self.train, self.test)


_IDX_FILES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)


def _idx_checksums(*md5: str) -> dict[str, str]:
    return dict(zip(_IDX_FILES, md5, strict=True))


DIGIT_NAMES = tuple("0123456789")
BUNDLED_DIGITS_PER_CLASS = (178, 182, 177, 183, 181, 182, 181, 179, 174, 180)

OFFICIAL = {
    "cifar10": Official(
        title="CIFAR-10",
        format="cifar",
        channels=3,
        size=32,
        classes=(
            *("airplane", "automobile", "bird", "cat", "deer"),
            *("dog", "frog", "horse", "ship", "truck"),
        ),
        train=(5000,) * 10,
        test=(1000,) * 10,
        url="https://www.cs.toronto.edu/~kriz/",
        md5={"cifar-10-python.tar.gz": "c58f30108f718f92721af3b95e74349a"},
    ),
    "cifar100": Official(
        title="CIFAR-100",
        format="cifar100",
        channels=3,
        size=32,
        classes=published_classes("cifar_fs"),
        train=(500,) * 100,
        test=(100,) * 100,
        url="https://www.cs.toronto.edu/~kriz/",
        md5={"cifar-100-python.tar.gz": "eb9058c3a382ffc7106e4002c42a8d85"},
    ),
    "cub": Official(
        title="CUB-200-2011",
        format="cub",
        channels=3,
        size=84,
        classes=published_classes("cub_feat"),
        train=(30,) * 200,
        test=(30,) * 200,
        url="https://data.caltech.edu/records/65de6-vp158/files/",
        md5={"CUB_200_2011.tgz": "97eceeb196236b17998738112f37df78"},
        totals=(5994, 5794),
    ),
    "svhn": Official(
        title="SVHN",
        format="svhn",
        channels=3,
        size=32,
        classes=DIGIT_NAMES,
        train=(4948, 13861, 10585, 8497, 7458, 6882, 5727, 5595, 5045, 4659),
        test=(1744, 5099, 4149, 2882, 2523, 2384, 1977, 2019, 1660, 1595),
        url="http://ufldl.stanford.edu/housenumbers/",
        md5={
            "train_32x32.mat": "e26dedcc434d2e4c54c9b2d4a06d8373",
            "test_32x32.mat": "eb5a983be6a315427106f1b164d9cef3",
        },
    ),
    "mnist": Official(
        title="MNIST",
        format="idx",
        channels=1,
        size=28,
        classes=DIGIT_NAMES,
        train=(5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949),
        test=(980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009),
        url="https://ossci-datasets.s3.amazonaws.com/mnist/",
        md5=_idx_checksums(
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
    ),
    "fashion_mnist": Official(
        title="Fashion-MNIST",
        format="idx",
        channels=1,
        size=28,
        classes=(
            *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
            *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
        ),
        train=(6000,) * 10,
        test=(1000,) * 10,
        url="http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        md5=_idx_checksums(
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
    ),
}

# The published split of each kind's classes, and the kinds that are CIFAR-100 with a split.
SPLIT_OF = {"cub": "cub_feat"} | {
    kind: kind for kind in ("cifar_fs", "fc100", "mini_imagenet", "tiered_imagenet")
}
IMAGES_OF = {"cifar_fs": "cifar100", "fc100": "cifar100"}

# Of the datasets that are downloaded by hand, how many images a whole copy gives.
WHOLE_COPY = {"mini_imagenet": 60_000, "tiered_imagenet": 779_165}
MINI_IMAGENET_PER_CLASS = 600
IMDB_CROP_FILES = 460_723
